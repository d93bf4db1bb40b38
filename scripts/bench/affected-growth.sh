# shellcheck shell=bash
# How the time and the memory of --affected-by grow with the tests and the changed functions.

use_tool cmake

# make_input TESTS FUNCTIONS SHAPE: a build, a source, a diff that changes every function, and a base. With `shared`
# every test ran every function. With `scattered` each function has tests of its own, one in fifty.
make_input() {
    python3 - "$@" <<'PYTHON'
import json, os, random, sys

tests, functions, shape = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
names = [f"case-{number}" for number in range(tests)]
starts = range(1, 3 * functions, 3)
random.seed(1)
os.makedirs("build", exist_ok=True)
with open("build/CTestTestfile.cmake", "w") as file:
    file.writelines(f"add_test({name} true)\n" for name in names)
with open("lib.c", "w") as file:
    file.writelines(f"int f{line}(int x) {{\n    return x + 2;\n}}\n" for line in starts)
with open("change.diff", "w") as file:
    file.write("--- a/lib.c\n+++ b/lib.c\n")
    file.writelines(f"@@ -{line + 1} +{line + 1} @@\n-    return x + 1;\n+    return x + 2;\n" for line in starts)

def tests_of_a_function():
    if shape == "shared":
        return f"0-{tests - 1}"
    return ",".join(map(str, sorted(random.sample(range(tests), tests // 50))))

records = [
    {"type": "run", "coverage": "test"},
    *({"type": "result", "name": name, "status": "passed", "seconds": 1} for name in names),
    {"type": "coverage-origin", "root": os.getcwd()},
    {"type": "coverage", "suite": "all", "path": "lib.c", "lines": [[line + 1, 1] for line in starts],
     "functions": [{"name": f"f{line}", "line": line, "end_line": line + 2, "count": 1} for line in starts]},
    {"type": "test-index", "id": "1", "tests": names},
    {"type": "test-map", "index": "1", "path": "lib.c",
     "groups": [{"lines": str(line + 1), "tests": tests_of_a_function()} for line in starts]},
]
with open("base.jsonl", "w") as file:
    file.writelines(json.dumps(record) + "\n" for record in records)
PYTHON
}

table 'Choosing tests for a large change' Tests 'Changed functions' 'Tests for each function' Seconds 'Peak MB'
choose="gpu-run -q build --gpus none --base base.jsonl --affected-by change.diff -R '^case-1\$'"
for size in '2000 200 shared' '2000 2000 shared' '20000 200 shared' '20000 2000 shared' '20000 2000 scattered'; do
    read -r tests functions shape <<<"$size"
    make_input "$tests" "$functions" "$shape"
    # A run that gave up and chose everything would measure nothing.
    bash -c "$choose" | jq --exit-status --slurp 'any(.chosen_because // "" | startswith("it ran the function"))' >/dev/null
    if [[ $shape == shared ]]; then reach=All; else reach=$((tests / 50)); fi
    row "$tests" "$functions" "$reach" "$(calculate "$(seconds 3 "$choose")")" "$(peak_megabytes "$choose")"
done
