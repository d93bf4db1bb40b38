"""generate.py SEED FUNCTIONS: prints a source of random control flow, for nvcc and for the host's compiler.

The program calls each function `case_N` with N. Compiled as C++, it then prints how often each line
with a RAN or VALUE ran. For nvcc those macros leave no trace. Every statement can end without a jump, since nvcc
may give the line of an unreachable statement to other code.
"""

import random
import re
import sys

HEAD = """#ifdef __CUDACC__
#define RAN
#define VALUE(...) (__VA_ARGS__)
#else
#include <cstdio>
unsigned ran[1 << 16];
#define __device__
#define __forceinline__ inline
#define RAN if (++ran[__LINE__], false) {} else
#define VALUE(...) (++ran[__LINE__], (__VA_ARGS__))
#endif
struct Guard {
    unsigned &target;
    __device__ ~Guard() { target += 1; }
};"""
TAIL = r"""#ifdef __CUDACC__
__global__ void all() { CALLS }
int main() { all<<<1, 1>>>(); return cudaDeviceSynchronize(); }
#else
int main() { CALLS for (int line = 1; line < __LINE__; ++line) printf("%u\n", ran[line]); }
#endif"""


class Body:
    def __init__(self, rng, callees):
        self.rng, self.callees = rng, callees

    def value(self):
        number = self.rng.randrange(9)
        values = [f"{number}u", "x", f"r + {number}", f"r * 3 + x + {number}"]
        if self.callees:
            values.append(f"{self.rng.choice(self.callees)}(x + {number})")
        return self.rng.choice(values)

    def test(self):
        return f"VALUE((x + r + {self.rng.randrange(8)} & 7) < {self.rng.randrange(1, 7)})"

    def condition(self):
        more = self.rng.choice([0, 0, 0, 1, 2])
        return self.test() + "".join(f" {self.rng.choice(['&&', '||'])}\n{self.test()}" for _ in range(more))

    def jump(self, jumps):
        return "RAN " + self.rng.choice([f"return {self.value()};", *jumps])

    def block(self, depth, jumps, may_jump):
        statements = [self.statement(depth, jumps) for _ in range(self.rng.randint(1, 2))]
        if may_jump and self.rng.random() < 0.3:
            statements.append(self.jump(jumps))
        return "{\n" + "\n".join(statements) + "\n}"

    def branch(self, depth, jumps, may_jump):
        kind = self.rng.randrange(4)
        if kind == 0 and may_jump:
            return "\n" + self.jump(jumps)
        return f"\nRAN r = {self.value()};" if kind == 1 else self.block(depth, jumps, may_jump)

    def switch(self, depth, jumps):
        labels = [f"case {number}:" for number in self.rng.sample(range(8), self.rng.randint(1, 6))]
        if self.rng.random() < 0.4:
            labels.insert(self.rng.randint(0, len(labels)), "default:")
        arms = []
        for label in labels:
            inner = self.statement(depth, [*jumps, "break;"])
            # A label that is fallen into is told from the end of the switch by the work that follows it.
            value = "x * 5" if arms and not re.search(r"(break|return [^;]*);( })?$", arms[-1]) else self.value()
            forms = [f"\n{inner}\nRAN break;", f"\n{inner}", f" RAN {{ r = {value}; break; }}", f" RAN r = {value};"]
            if "default:" not in labels or label != labels[-1]:
                forms += [f"\nRAN return {self.value()};", f" RAN return {value};"]
            arms.append(label + self.rng.choice(forms))
        return "switch (VALUE(x + r & 7)) {\n" + "\n".join(arms) + "\n}"

    def loop(self, depth):
        i, body = f"i{depth}", self.block(depth, ["break;", "continue;"], False)
        return self.rng.choice(
            [
                f"for (unsigned {i} = 0; VALUE({i} < (x & 3)); ++{i}) {body}",
                f"{{\nunsigned {i} = 0;\nwhile (VALUE({i}++ < (x & 3))) {body}\n}}",
                f"{{\nunsigned {i} = 0;\ndo {body}\nwhile (VALUE(++{i} < (x & 3)));\n}}",
            ]
        )

    def statement(self, depth, jumps):
        kind, depth = self.rng.randrange(9 if depth else 3), depth - 1
        if kind < 2:
            return f"RAN r = {self.value()};"
        if kind == 2:
            layout = self.rng.choice(["r = {} ?\nVALUE({}) :\nVALUE({});", "r += {}\n? VALUE({})\n: VALUE({});"])
            return layout.format(self.test(), self.value(), self.value())
        if kind < 6:
            heads = [f"if ({self.condition()})", *[f"else if ({self.condition()})"] * (kind == 5)]
            heads += ["else"] * self.rng.randrange(2)
            staying = self.rng.choice(heads) if "else" in heads else None
            return "\n".join(f"{head} {self.branch(depth, jumps, head != staying)}" for head in heads)
        if kind == 6:
            return self.switch(depth, jumps)
        return self.loop(depth) if kind == 7 else f"{{\nGuard guard{{r}};\n{self.block(depth, jumps, False)}\n}}"

    def function(self, head, depth):
        statements = "\n".join(self.statement(depth, []) for _ in range(self.rng.randint(1, 2)))
        return f"{head}(unsigned x) {{\nunsigned r = 1;\n{statements}\nRAN return {self.value()};\n}}"


def main():
    rng, count = random.Random(int(sys.argv[1])), int(sys.argv[2])
    print(HEAD)
    for number in range(count):
        callees = [f"helper_{number}"] if number % 3 == 0 else []
        for name in callees:
            print(Body(rng, []).function(f"__device__ {'__forceinline__' * (number % 2)} unsigned {name}", 1))
        print(Body(rng, callees).function(f'extern "C" __device__ unsigned case_{number}', 2))
    calls = " ".join(f"case_{number}({number});" for number in range(count))
    print(TAIL.replace("CALLS", calls))


main()
