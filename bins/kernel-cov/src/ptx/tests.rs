use super::*;

const HEAD: &str = ".version 9.0\n.target sm_75\n.address_size 64\n.global .align 8 .b8 __kernel_cov_table[32];\n";
const FILES: &str =
    ".file 1 \"/p/\\303\\251 \\\"a\\\".cu\"\n.file 2 \"/usr/include/stdio.h\"\n.section .debug_str\n{\n.b8 0\n}\n";

fn kernel(body: &str) -> String {
    format!("{HEAD}.visible .entry k(.param .u64 p)\n{{\n.reg .b32 %r<9>;\n.loc 1 1 0\n{body}\n}}\n{FILES}")
}

/// The body with `#` for each probe, and each copy of a line with its own and its continued counters.
fn counted(body: &str) -> (String, String) {
    let (text, module) = instrument(&kernel(body), &Options::default()).unwrap();
    let text = text.split_once(".loc 1 1 0\n").unwrap().1.split_once("\n}\n.file").unwrap().0;
    let mut parts = text.split("{ .reg .b32 %kc_lanes");
    let first = parts.next().unwrap().to_owned();
    let shown = parts.fold(first, |shown, part| shown + "#" + part.split_once("; }\n\t").unwrap().1);
    assert_eq!(module.files[0].path, "/p/é \"a\".cu");
    let lines = module.files[0].lines.iter().map(|it| format!("{}{:?}{:?}", it.line, it.own, it.continued));
    (shown, Vec::from_iter(lines).join(" ").replace("[]", ""))
}

#[test]
fn a_loops_condition_goes_on_with_its_line_but_a_join_does_not() {
    let body = "mov.u32 %r1, 0;\n.loc 1 2 3\nbra.uni HEAD;\nHEAD:\nsetp.lt.s32 %p, %r1, 3;\n@!%p bra JOIN;\n\
                .loc 1 3 5\nadd.s32 %r1, %r1, 1;\n@%p bra HEAD;\nJOIN:\nst.u32 [%rd], %r1;\nret;";
    assert_eq!(counted(body).1, "1[0] 2[0][1] 3[2]");
}

#[test]
fn a_jump_to_the_next_statement_needs_no_counter() {
    assert_eq!(
        counted("bra.uni A;\nA:\n.loc 1 2 1\n@%p bra C;\nbra.uni B;\nB:\n.loc 1 3 1\nbra.uni C;\nC:\n.loc 1 4 1\nret;")
            .1,
        "1[0] 2[0] 3[1] 4[0]"
    );
}

#[test]
fn the_last_block_shares_the_first_ones_counter_only_if_every_thread_gets_there() {
    let with = |middle: &str| counted(&format!("@%p bra A;\n.loc 1 2 1\n{middle}\nA:\n.loc 1 3 1\nret;")).1;
    assert_eq!(with("add.s32 %r1, 1, 1;"), "1[0] 2[1] 3[0]");
    for way_out in ["ret;", "@%q ret;", "exit;", "trap;", "call.uni elsewhere;"] {
        assert_eq!(with(way_out), "1[0] 2[1] 3[2]", "{way_out}");
    }
    // A loop's head is not the entry, even when it comes first.
    assert_eq!(counted("A:\n.loc 1 2 1\n@%p bra A;\n.loc 1 3 1\nret;").1, "1[0] 2[0] 3[1]");
}

#[test]
fn no_probe_splits_a_call_or_inline_assembly() {
    let call = "{ // callseq 0\n.param .b32 a;\nst.param.b32 [a], 1;\ncall.uni\nf,\n(\na\n);\n} // callseq 0";
    let asm = "// begin inline asm\n{ .reg .pred p; @p bra L; mov.b64 {%r1, %r2}, %rd; L: ld.shared::cta.u32 %r1, [s]; }\n// end inline asm\n";
    let (text, lines) = counted(&format!(
        "{call}\n@%p bra A;\n.loc 1 2 1\n{asm}.loc 1 3 1\nadd.s32 %r1, 1, 1;\nA:\n.loc 1 4 1\n{call}\nret;"
    ));
    assert_eq!(
        text,
        format!(
            "#{call}\n@%p bra A;\n.loc 1 2 1\n#{asm}.loc 1 3 1\n#add.s32 %r1, 1, 1;\nA:\n.loc 1 4 1\n#{call}\nret;"
        )
    );
    assert_eq!(lines, "1[0] 2[1] 3[2] 4[3]");
}

#[test]
fn the_warp_is_awaited_before_each_unaligned_barrier_under_the_same_guard() {
    let shown = |body: &str| counted(body).0.replace("bar.warp.sync 0xffffffff; ", "~");
    for barrier in
        ["barrier.sync 0;", "barrier.cta.arrive 1, 64;", "barrier.red.or.pred %p, 0, %p;", "barrier.cluster.wait;"]
    {
        assert_eq!(shown(barrier), format!("#~{barrier}"));
        assert_eq!(shown(&format!("{{ L: @!p {barrier} }}")), format!("#{{ L: @!p ~@!p {barrier} }}"));
    }
    for other in [
        "bar.sync 0;",
        "barrier.sync.aligned 0;",
        "barrier.red.popc.aligned.u32 %r1, 0, %p;",
        "mbarrier.inval.b64 [m];",
    ] {
        assert_eq!(shown(other), format!("#{other}"));
    }
    // The barriers of cooperative groups are in CUDA's headers, which get no counters.
    let uncounted = kernel("barrier.sync 0;").replace(".loc 1 1 0", ".loc 2 1 0");
    let (text, module) = instrument(&uncounted, &Options::default()).unwrap();
    assert_eq!((module.counters, text.matches("bar.warp.sync").count()), (0, 1));
}

#[test]
fn a_function_is_emptied_only_if_no_kernel_can_reach_it() {
    let rest = ".extern .func (.param .b32 r) outside(.param .b32 a);\n.func inner()\n{ call outside; }\n\
                .func outer()\n{ call outer; call inner; }\n";
    let is_emptied = |body: &str, more: &str, keeps_uncalled_functions| {
        let options = Options { keeps_uncalled_functions, ..Options::default() };
        let text = instrument(&(kernel(body) + rest + more), &options).unwrap().0;
        assert_ne!(text.contains("call outside"), text.contains("inner()\n{ trap; }"));
        !text.contains("call outside")
    };
    assert!(is_emptied("ret;", "", true));
    assert!(!is_emptied("ret;", "", false));
    for body in ["call inner;", "call outer;", "mov.u64 %rd, outer;"] {
        assert!(!is_emptied(body, "", true), "{body}");
    }
    for more in [".global .u64 table[2] = {0, outer};", ".alias other, outer;"] {
        assert!(!is_emptied("ret;", more, true), "{more}");
    }
}

#[test]
fn a_jump_or_a_join_does_not_run_the_line_that_it_borrows() {
    let with = |end: &str| counted(&format!("@%p bra A;\n.loc 1 2 1\nadd.s32 %r1, 1, 1;\n{end}\nexit;")).1;
    for end in ["A:\n.loc 1 2 1\nnot.pred %p, %p;", "A:\n.loc 1 0 1\nmov.u32 %r1, 1;\n.loc 1 2 1\nmov.u32 %r2, %r1;"] {
        assert_eq!(with(end), "1[0] 2[1]", "{end}");
    }
    let again = ".loc 1 3 1\nadd.s32 %r1, 1, 1;\nA:\n.loc 1 2 1\n";
    assert_eq!(with(&format!("{again}st.param.b32 [r], %r1;\n.loc 1 4 1")), "1[0] 2[1] 3[1] 4[2]");
    assert_eq!(with(&format!("{again}add.s32 %r1, 1, 1;")), "1[0] 2[1, 2] 3[1]");

    let inlined = ".loc 1 2 3\n@%p bra A;\n.loc 1 9 3, function_name $L__info_string0, inlined_at 1 2 3\nmov.u32 %r1, 1;\n\
                   A:\n.loc 1 0 3\nmov.u32 %r1, 2;\n.loc 1 9 3\nmov.u32 %r2, %r1;\nexit;";
    assert_eq!(counted(inlined).1, "1[0] 2[0] 9[1]");
    let folded =
        "@%p bra A;\n.loc 1 3 1\nbra.uni B;\nA:\n.loc 1 2 1\nadd.s32 %r1, 1, 1;\n.loc 1 3 1\nmov.u32 %r1, 1;\nB:\nret;";
    assert_eq!(counted(folded).1, "1[0] 2[1] 3[1]");
}

#[test]
fn two_inlined_calls_in_one_statement_are_two_copies_and_system_headers_have_none() {
    let inlined = ".loc 1 9 3, function_name $L__info_string0, inlined_at 1 2 3\nmul.lo.s32 %r1, %r1, 2;\n";
    let body = format!(
        ".loc 1 2 3\n{inlined}{inlined}.loc 1 2 3\n{inlined}@%p bra A;\n.loc 2 50 1\nadd.s32 %r1, 1, 1;\nA:\nret;"
    );
    assert_eq!(counted(&body).1, "1[0] 2[0] 9[0] 9[0]");
}

#[test]
fn the_labels_of_a_jump_table_start_blocks_and_those_of_the_debugger_do_not() {
    let body = "T: .branchtargets\nA,\nB;\nbrx.idx %r1, T;\nA:\n.loc 1 2 1\nmov.u32 %r1, 1;\n$L__tmp1:\n.loc 1 3 1\n\
                mov.u32 %r1, 1;\nB:\n.loc 1 4 1\nret;";
    assert_eq!(counted(body).1, "1[0] 2[1] 3[1] 4[0]");
}

#[test]
fn lines_that_start_with_a_label_are_found() {
    let source =
        "case A::b: {\r\n default: // why\n done:\n case 1: x++;\n case 1: x++; case 2:\n y = a ? b :\n : 0;\n b: c;\n";
    let (alone, with_code) = (labels::LabelLine::Alone, labels::LabelLine::WithCode);
    assert_eq!(
        Vec::from_iter(labels::label_lines(source)),
        [(1, alone), (2, alone), (3, alone), (4, with_code), (5, with_code)]
    );
}

#[test]
fn only_a_kernel_without_bounds_gets_a_limit_on_registers() {
    let options = Options { max_registers: Some(64), ..Options::default() };
    let limits = |ptx: String| instrument(&ptx, &options).unwrap().0.matches(".maxnreg 64").count();
    assert_eq!(limits(kernel("ret;")), 1);
    assert_eq!(limits(kernel("ret;").replace("p)", "p)\n.pragma \"nounroll\";\n.maxntid 128, 1, 1")), 0);
}

#[test]
fn what_is_not_understood_is_refused_and_nothing_panics() {
    let whole = kernel("@%p bra A;\n.loc 1 2 1\n{ mov.u32 %r1, 1; }\nA:\n/* é */ ret;");
    for (old, new) in
        [("1 2 1", "x"), ("mov.u32", "(x"), (".address_size 64", ""), ("__kernel_cov_table", "t"), (".file", "//")]
    {
        assert!(instrument(&whole.replace(old, new), &Options::default()).is_err(), "{old}");
    }
    let (pieces, mut random) = (Vec::from_iter(whole.split_inclusive([' ', '\n', ';'])), fastrand::Rng::with_seed(2));
    for _ in 0..3000 {
        let mut pieces = pieces.clone();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..pieces.len()), pieces[random.usize(..pieces.len())]);
            pieces[at] = [other, "", ";", "{", "@", "\""][random.usize(..6)];
        }
        if let Ok((text, module)) = instrument(&pieces.concat(), &Options::default()) {
            assert_eq!(text.matches("activemask").count(), module.counters as usize);
        }
    }
}
