"""A probe on any instruction leaves the registers, the flags and the red zone as they would be.

Kernels emulate some instructions, step a changed copy of others, and have got both wrong. So this
runs on every guest kernel.
"""
import re

from support.instruction_forms import AVOIDED, PROBED, WIDE

FORMS = PROBED + AVOIDED
RUNS_OF_EACH = 5

DRIVER = r"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The stack pointer starts in the middle of `stack`, so all of its red zone is compared. */
_Alignas(64) uint64_t data[32], stack[128], registers[17];
_Alignas(64) unsigned char vectors[512];
extern void (*const forms[])(void), callee(void), end_of_form(void);
void run_form(void (*form)(void), uint64_t flags);

static uint64_t hash(uint64_t sum, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) sum = (sum ^ ((unsigned char *)bytes)[i]) * 0x100000001b3;
    return sum;
}

int main(void) {
    static const uint64_t flags[] = {0x202, 0xad7, 0x282, 0x243, 0xa06};
    for (int form = 0; forms[form]; form++) {
        uint64_t sum = 0;
        for (int run = 0; run < 5; run++) {
            for (int i = 0; i < 32; i++) data[i] = 0x3ff1234567890abc + 0x1111 * i;
            for (int i = 0; i < 128; i++) stack[i] = 0x0102030405060708U * (i + 1);
            stack[64] = (uint64_t)end_of_form;
            const uint64_t at = (uint64_t)data;
            const uint64_t start[15] = {0x1122334455667788, 3, 0, at, at + 64, at + 32, at + 128,
                0x7766554433221100, 0xfedcba9876543210, (uint64_t)callee, (uint64_t)end_of_form,
                8, -13, -14, -15};
            memcpy(registers, start, sizeof start);
            run_form(forms[form], flags[run]);
            sum = hash(hash(sum, data, sizeof data), stack, sizeof stack);
            sum = hash(sum, registers, sizeof registers);
            /* Without the last x87 instruction's address, which is the stepped copy's. */
            sum = hash(hash(sum, vectors, 5), vectors + 24, 392);
        }
        printf("form%d %016lx\n", form, sum);
    }
}
"""

SAVED = ["rbx", "rbp", "r12", "r13", "r14", "r15"]


def lines(template, items):
    return "\n".join(template.format(index=index, item=item) for index, item in enumerate(items))


def function(name, body):
    return f".globl {name}\n.type {name},@function\n{name}:\n{body}\n.size {name},.-{name}\n"


def body_around(form):
    """The form is four bytes in, after an instruction that keeps the flags."""
    ending = "" if "jmp *" in form else "jmp end_of_form"
    return f"lea 1(%r15),%r15\n{form}\n{ending}\nint3"


def assembly():
    run_form = f"""
        {lines("push %{item}", SAVED)}
        mov %rsp,own_stack(%rip); mov %rdi,next_form(%rip)
        fninit; ldmxcsr default_mxcsr(%rip)
        {lines("movups data+{index}*8(%rip),%xmm{index}", range(16))}
        push %rsi; popf
        lea stack+512(%rip),%rsp
        {lines("mov registers+{index}*8(%rip),%{item}", WIDE)}
        jmp *next_form(%rip)"""
    end_of_form = f"""
        {lines("mov %{item},registers+{index}*8(%rip)", [*WIDE, "rsp"])}
        mov own_stack(%rip),%rsp
        pushf; popq registers+16*8(%rip); cld
        fxsave vectors(%rip); fninit
        {lines("pop %{item}", SAVED[::-1])}
        ret"""
    forms = (function(f"form{index}", body_around(form)) for index, form in enumerate(FORMS))
    return "".join([
        ".text\n", function("run_form", run_form), function("end_of_form", end_of_form),
        function("callee", "not %r13\nret"), *forms, f"""
        .data
        own_stack: .quad 0
        next_form: .quad 0
        end_pointer: .quad end_of_form
        callee_pointer: .quad callee
        default_mxcsr: .long 0x1f80
        .globl forms
        forms: {lines(".quad form{index}", FORMS)}
        .quad 0
        .section .note.GNU-stack,"",@progbits
        """])


def test_no_probe_changes_what_an_instruction_does(build, tool):
    probes = "".join(f"form{index}+4\n" for index in range(len(FORMS)))
    directory = build.script("gcc -O2 -no-pie driver.c forms.s -o prog",
                             {"driver.c": DRIVER, "forms.s": assembly(), "probes": probes})
    prog = directory / "prog"
    untraced = tool.execute(prog).stdout.splitlines()
    traced = tool("run", "-o", "recording", prog, "-f", "probes").stdout.splitlines()
    assert len(untraced) == len(traced) == len(FORMS)
    assert [form for form, *sums in zip(FORMS, untraced, traced) if len(set(sums)) > 1] == []
    assert list(tool.figures("recording").calls.values()) == [RUNS_OF_EACH] * len(FORMS)

    plan = tool("add", "--dry-run", prog, "-f", "probes").stdout
    in_place = {FORMS[int(index)] for index in re.findall(r"^# form(\d+)\+4\b", plan, re.MULTILINE)}
    assert in_place == set(PROBED)
