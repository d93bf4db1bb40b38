use lib_common::ranges::Ranges;

use super::*;

const FILE: &str = r#"#include <cstdio>
#define LIMIT 3
namespace n {
int table[] = {1, 2};
int pick(int x) {
    int y = 0;  // a } in a comment
    if (x > LIMIT) {
        y = 1;
        std::puts("{");
    } else if (x < 0)
        y = 2;
    return y;
}
constexpr int twice(int x) { return 2 * x; }
__global__ void fill(int* p) { *p = 7; }
template <class T = int> struct Box {
    Box() : a{1}, b(2) {
        a += 5;
    }
    T unused() { return 11; }
    T a = 4, b;
};
TEST(Pick, Works) {
    EXPECT_EQ(pick(9), 1'000);
}
auto lambda = [](int x) { return x + 13; };
}
"#;

const PICK: Reach = Reach::Function { first: 5, last: 13 };

fn measured() -> MeasuredFile {
    let functions = [(5, 13), (14, 14), (15, 15), (17, 19), (23, 25), (26, 26)];
    MeasuredFile {
        lines: Ranges::from_spans([(5, 12), (14, 15), (17, 19), (23, 26)]),
        gpu_lines: Ranges::default(),
        functions: functions.into_iter().map(|(first, last)| ((first, Some(last)), ["f".to_owned()].into())).collect(),
    }
}

#[track_caller]
fn after(old: &str, new: &str) -> Result<Vec<Reach>, String> {
    assert_eq!(FILE.matches(old).count(), 1, "{old}");
    compare(FILE, &FILE.replace(old, new), &measured())
}

#[test]
fn plain_statements_and_conditions_reach_their_own_line() {
    for (old, new, line) in [
        ("y = 1;", "y = f(x, 4);", 8),
        ("y = 1;", "", 8),
        ("y = 1;", "y = 1;\nreturn 5;", 8),
        ("y = 1;", "log(y);\ny = 1;", 7),
        ("y = 2;", "y -= 2;", 11),
        ("x > LIMIT", "x >= LIMIT", 7),
        ("\"{\"", "\"} // x\"", 9),
        ("a += 5", "a += 6", 18),
    ] {
        assert_eq!(after(old, new), Ok(vec![Reach::Line(line)]), "{new}");
    }
}

#[test]
fn what_changes_the_meaning_of_other_lines_reaches_the_function() {
    for (old, new) in [
        ("int y = 0", "long y = 0"),
        ("y = 1;", "int y = 1;"),
        ("y = 1;", "int (*y)(int) = 0;"),
        ("y = 1;", "DECLARE(y);"),
        ("y = 1;", "assert(y);"),
        ("y = 1;", "again: y = 1;"),
        ("y = 1;", "} {"),
        ("y = 1;", "if (x)"),
        ("y = 2;", ""),
        ("y = 2;", "y = 2;\ny = 3;"),
        ("y = 2;", "y = 3;\ny = 2;"),
        ("} else if (x < 0)", "} if (x < 0)"),
        ("x > LIMIT", "int y = x"),
        ("y = 1;", "/* y = 1;\n*/ static int z;"),
    ] {
        assert_eq!(after(old, new), Ok(vec![PICK]), "{old} -> {new}");
    }
}

#[test]
fn a_change_to_a_template_with_several_instantiations_reaches_the_function() {
    let mut measured = measured();
    measured.functions.get_mut(&(5, Some(13))).unwrap().insert("g".to_owned());
    assert_eq!(compare(FILE, &FILE.replace("y = 1", "y = 3"), &measured), Ok(vec![PICK]));
}

#[test]
fn a_line_whose_count_may_miss_a_test_reaches_the_function() {
    for (was, old, new) in [
        ("while (true) {", "true", "false"),
        ("if (x) {", "x < 0", "x < 1"),
        ("if (x) { y = x ? 1 :", "y = 1;", "y = 1u;"),
        ("if (x) { y = (int)", "y = 1;", "y = 1u;"),
    ] {
        let file = FILE.replace("if (x > LIMIT) {", was);
        assert_eq!(compare(&file, &file.replace(old, new), &measured()), Ok(vec![PICK]), "{was}");
    }
    let mut with_lambda = measured();
    with_lambda.functions.insert((7, Some(9)), ["lambda".to_owned()].into());
    assert_eq!(compare(FILE, &FILE.replace("y = 1", "y = 3"), &with_lambda), Ok(vec![PICK]));
}

#[test]
fn a_registered_test_reaches_only_its_body() {
    assert_eq!(after("1'000", "1"), Ok(vec![Reach::Function { first: 24, last: 25 }]));
}

#[test]
fn what_acts_without_being_run_is_not_vouched_for() {
    for (old, new, why) in [
        ("LIMIT 3", "LIMIT 4", "near line 2"),
        ("<cstdio>", "<cstdio> \\", "outside a function body"),
        ("{1, 2}", "{1, 3}", "near line 4"),
        ("pick(int x)", "pick(char x)", "outside a function body"),
        ("y = 1;", "y = 1;\n#undef LIMIT", "outside a function body"),
        ("y = 1;", "} } int g() { {", "outside a function body"),
        ("y = 1;", "/* y = 1;", "do not pair up"),
        ("a = 4", "a = 5", "outside a function body"),
        ("a{1}", "a{2}", "outside a function body"),
        ("x + 13", "x", "outside a function body"),
        ("2 * x", "3 * x", "the compiler may run"),
        ("*p = 7", "*p = 8", "GPU"),
        ("return 11", "return 12", "did not measure"),
    ] {
        let outcome = after(old, new);
        assert!(outcome.as_ref().is_err_and(|said| said.contains(why)), "{new}: {outcome:?}");
    }
}

#[test]
fn a_base_of_other_text_is_noticed() {
    let old = format!("\n{FILE}");
    assert!(compare(&old, &old.replace("y = 1", "y = 5"), &measured()).unwrap_err().contains("stale"));
}

#[test]
fn comments_and_layout_reach_nothing_unless_line_numbers_are_used() {
    assert_eq!(after("a } in a comment", "other\n/* { */\n"), Ok(vec![]));
    assert_eq!(after("int table[] =", "int\ntable [ ]="), Ok(vec![]));
    let old = FILE.replace("y = 2", "y = __LINE__");
    assert_eq!(compare(&old, &format!("\n{old}"), &measured()), Ok(vec![Reach::LineNumbers]));
}

#[test]
fn raw_strings_and_continued_comments_hide_code() {
    let texts = |source| tokens(source).iter().map(|token| (token.text, token.line)).collect::<Vec<_>>();
    assert_eq!(texts("R\"x(})\"\n)x\" // a \\\n b\nc"), [("R\"x(})\"\n)x\"", 1), ("c", 4)]);
    assert_eq!(texts("#define A \\\n { // b\n'}'"), [("#define A \\\n {", 1), ("'}'", 3)]);
}

#[test]
fn no_text_makes_it_panic() {
    let parts: Vec<&str> = "{ } ( ) ; \" ' \\ # /* */ // R\" é \n \n if else : = TEST <".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let mut text = FILE.to_owned();
        for _ in 0..random.usize(1..4) {
            text.insert_str(text.floor_char_boundary(random.usize(..text.len())), parts[random.usize(..parts.len())]);
        }
        let _ = (compare(FILE, &text, &measured()), compare(&text, FILE, &measured()));
        assert!(compare(&text, &text, &measured()).unwrap_or_default().is_empty());
    }
}
