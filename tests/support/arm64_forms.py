"""arm64 instructions, in the forms that the kernel's uprobe code tells apart.

They run with x0 and x1 pointing at data, x2 small, x3 zero, x4 zero in its low half, x10 pointing
at a function, and x11, like x30, at the code that ends the run.
"""
from support.assembly import each, function, lines

CONDITIONS = "eq ne cs cc mi pl vs vc hi ls ge lt gt le al".split()
OVER = "1f; mvn x13, x13; 1:"

EMULATED = [
    *each(f"b._ {OVER}", CONDITIONS),
    *each(f"_ _, {OVER}", ["cbz", "cbnz"], ["x2", "x3", "x4", "w4"]),
    *each(f"_ _, {OVER}", ["tbz", "tbnz"], ["w2, #0", "w2, #1", "x4, #32", "x4, #63"]),
    f"b {OVER}", "bl callee", "blr x10", "blr x30", "br x11", "ret", "ret x11",
    *each("_ _", ["adr", "adrp"], ["x9, callee", "x30, end_of_form", "xzr, callee"]),
]

STEPPED = [
    *each("_ _", "add adds sub subs and ands orr eor".split(),
          ["x9, x5, x6", "w9, w5, w6, lsl #3", "x9, x5, #7"]),
    *each("_ x9, x5, x6", "adc sbcs mul umulh udiv sdiv lsl asr ror".split()),
    *each("_ x5, x6", "cmp cmn tst mov rbit rev clz".split()),
    *each("csel x9, x5, x6, _", CONDITIONS[:4]), "ccmp x5, x6, #5, ne", "movk x9, #77, lsl #16",
    "sub sp, sp, #32", "mov x29, sp", "mov x9, x30", "crc32x w9, w5, x6",
    *each("_ _, _", ["ldr", "str"], ["x9", "w9", "d1", "q1"],
          ["[x0]", "[x0, x2]", "[sp, #-16]!", "[x1], #8"]),
    *each("_ _, _", ["ldp", "stp"], ["x29, x30", "q1, q2"], ["[sp, #-32]!", "[sp], #32", "[x0]"]),
    *each("_ w9, [x0]", "ldrb ldrsh strb strh ldar stlr ldapr".split()), "prfm pldl1keep, [x0]",
    *each("_ x5, x9, [x0]", "ldadd ldaddal ldclr swp cas casal".split()),
    *each("_ _", "fadd fmul fdiv".split(), ["d0, d1, d2", "v0.4s, v1.4s, v2.4s"]),
    "fcmp d1, d2", "fmov x9, d1", "scvtf d0, x5", "ld1 {v0.16b, v1.16b}, [x0]",
    "st2 {v0.4s, v1.4s}, [x1], #32", "aese v0.16b, v1.16b",
    "dmb ish", "dsb sy", "isb", "mrs x9, tpidr_el0; mov x9, #0", "bti c", "xpaclri",
    "paciasp; autiasp", "pacibsp; autibsp", "nop",
]

# A probe that asks for one of these goes on the instruction before it.
AVOIDED = [
    *each("_, 1f; b end_of_form; 1: .xword 0x1122334455667788, 0",
          ["ldr x9", "ldr w9", "ldrsw x9", "ldr s1", "ldr d1", "ldr q1", "prfm pldl1keep"]),
    "ldxr x9, [x0]; clrex", "casp x2, x3, x4, x5, [x0]", "yield", "csdb", "clrex",
    "mrs x9, nzcv", "msr nzcv, x4", "mrs x9, ctr_el0",
]

PROBED = EMULATED + STEPPED
FORMS = PROBED + AVOIDED

DRIVER = r"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* `registers` has x0 to x30, sp and the flags. sp starts in the middle of `stack`. */
_Alignas(64) struct { uint64_t registers[34], vectors[8], data[32], stack[64]; } state;
extern void (*const forms[])(void), callee(void), end_of_form(void);
void run_form(void (*form)(void), uint64_t flags);

int main(int count, char **words) {
    static const uint64_t flags[] = {0, 0xf, 0x8, 0x6, 0x3};
    for (int form = 0; forms[form]; form++) {
        uint64_t sum = 0;
        for (int run = 0; run < 5; run++) {
            for (size_t i = 0; i < sizeof state / 8; i++)
                ((uint64_t *)&state)[i] = 0x3ff1234567890abc + 0x1111 * i;
            const uint64_t at = (uint64_t)state.data, start[] = {at, at + 64, 2, 0, 1UL << 32};
            memcpy(state.registers, start, sizeof start);
            state.registers[10] = (uint64_t)callee;
            state.registers[11] = state.registers[30] = (uint64_t)end_of_form;
            state.registers[31] = (uint64_t)&state.stack[32];
            run_form(forms[form], flags[run] << 28);
            for (size_t i = 0; i < sizeof state; i++)
                sum = (sum ^ ((unsigned char *)&state)[i]) * 0x100000001b3;
        }
        printf("form%d %016lx\n", form, sum);
    }
    FILE *shown = count > 1 ? fopen(words[1], "r") : NULL;
    for (int byte; shown && (byte = getc(shown)) != EOF;) putchar(byte);
}
"""

# x16 and x17 serve the driver.
COMPARED = [*range(16), *range(18, 31)]
SAVED = range(18, 31)


def assembly():
    def address(register, name):
        return f"adrp {register}, {name}; add {register}, {register}, :lo12:{name}"

    run_form = f"""
        {address("x16", "own_registers")}
        {lines("str x{item}, [x16, #{item}*8]", SAVED)}
        mov x17, sp; str x17, [x16]
        mov x17, x0; msr nzcv, x1
        {address("x16", "state")}
        ldp q0, q1, [x16, #34*8]; ldp q2, q3, [x16, #38*8]
        ldr x0, [x16, #31*8]; mov sp, x0
        {lines("ldr x{item}, [x16, #{item}*8]", COMPARED)}
        br x17"""
    end_of_form = f"""
        {address("x16", "state")}
        {lines("str x{item}, [x16, #{item}*8]", COMPARED)}
        mov x0, sp; mrs x1, nzcv; stp x0, x1, [x16, #31*8]
        stp q0, q1, [x16, #34*8]; stp q2, q3, [x16, #38*8]
        {address("x16", "own_registers")}
        ldr x17, [x16]; mov sp, x17
        {lines("ldr x{item}, [x16, #{item}*8]", SAVED)}
        ret"""
    forms = (function(f"form{index}", f"add x15, x15, #1\n{form}\nb end_of_form")
             for index, form in enumerate(FORMS))
    return "".join([
        ".arch armv8.3-a+crc+crypto\n", function("run_form", run_form),
        function("end_of_form", end_of_form), function("callee", "mvn x13, x13\nret"), *forms, f"""
        .data
        own_registers: .skip 256
        .globl forms
        forms: {lines(".xword form{index}", FORMS)}
        .xword 0
        .section .note.GNU-stack,""
        """])
