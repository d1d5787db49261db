"""x86-64 instructions, in the forms that the kernel's uprobe code tells apart.

They run with %rbx, %rbp, %rsi and %rdi pointing at data, %rcx and %r12 small, %rdx zero, %r10
pointing at a function, and %r11, like the top of the stack, at the code that ends the run.
"""
from support.assembly import each, function, lines

WIDE = "rax rcx rdx rbx rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
NARROW = "eax ecx edx ebx ebp esi edi r8d r9d r10d r11d r12d r13d r14d r15d".split()
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
MEMORY = ["data(%rip)", "-16(%rsp)", "(%rbx)", "8(%rsi,%r12,2)", "data"]

ARITHMETIC = [
    *each("_ _", "add or adc sbb and sub xor cmp test mov".split(),
          ["%r8,%rax", "%ecx,%r9d", "%ch,%al", "%r8w,%ax", "$7,%rax", "$0x12345,%r9d",
           "%rax,data(%rip)", "-8(%rsp),%r9"]),
    *each("_q $5,_", ["add", "cmp", "mov", "test"], MEMORY),
    *each("_ _", "rol ror rcl rcr shl shr sar".split(), ["%rax", "$3,%r8d", "%cl,%r9"]),
    *each("_q _", "inc dec neg not mul imul div idiv".split(), ["%r8", "data(%rip)"]),
    *each("_ _,%r9", "imul bsf bsr popcnt tzcnt lzcnt".split(), ["%r8", "data(%rip)"]),
    *each("_ _", "bt bts btr btc".split(), ["%rcx,%rax", "$9,%r8", "%rcx,data(%rip)"]),
    *each("_ %r8,_", "xadd cmpxchg xchg".split(), ["%r9", "data(%rip)"]),
    *each("_ _,%r9", "movzbq movsbq movzwq movswq movslq".split(), MEMORY[:3]),
    *each("cmov_ %r8,%rax", CONDITIONS), *each("set_ %r9b", CONDITIONS),
    *each("_ _,%r8,%rax", ["shld", "shrd"], ["$4", "%cl"]),
    *each("lea _,%r9", MEMORY),
    "imul $77,data(%rip),%rsi", "movabs $0x1122334455667788,%r9", "movabs data,%rax",
    "bswap %r9", "xchg %rax,%rcx", "cmpxchg8b data(%rip)", "cmpxchg16b data(%rip)",
    "crc32q data(%rip),%rsi", "xlat", "mov %fs:0x10,%rax; sub %fs:0x10,%rax",
    *"cbtw cwtl cltq cwtd cltd cqto clc stc cmc cld std lahf sahf".split(),
    *"movsb movsq stosb stosq lodsb lodsq scasb cmpsb lfence sfence mfence endbr64 nop".split(),
]

# A stepped copy reaches %rip-relative data through %rsi, %rdi or %rbx, whichever it does not use.
RIP_RELATIVE = [
    *each("mov data(%rip),%_", WIDE), *each("mov %_,data(%rip)", NARROW),
    *each("lea data(%rip),%_", WIDE), *each("add data(%rip),%_", ["bh", "dh", "sil", "dil"]),
    *each("prefetch_ data(%rip)", ["t0", "nta"]),
]

# These only resemble the nops below.
NEARLY_NOPS = [
    *each("mov %_", [f"{name},%{name}" for name in NARROW]), "mov %r8,%rax", "mov %rax,%r8",
    "mov %ax,%ax", "lea 0(%rax,%r12,1),%rax", "{disp8} lea 0(%rax,%r12,1),%rax",
    "{disp8} lea 0(%r12,%r12,1),%r12", "{disp8} lea 0(%rsp),%r12", "{disp8} lea 0(%r12),%r12d",
    "{disp8} lea 0(%rax),%r8", "{disp8} lea 0(%r12),%rsi", "lea 1(%r12),%r12",
]

STACK = [
    *each("push %_", [*WIDE, "rsp"]), *each("pop %_", WIDE), *each("pushq _", MEMORY),
    *each("popq _", MEMORY), "push $1", "push $0x12345", "push %ax", "rex.W push %rbp",
    "sub $24,%rsp", "and $-64,%rsp", "leave", "enter $16,$0",
]

FLOATING_POINT = [
    *each("_ _,%xmm1", """movaps movups movdqa movdqu movss movsd movq addpd mulsd subss divsd
          sqrtsd ucomisd pxor por pand paddq pcmpeqb punpcklqdq pshufb ptest pmaxsd
          cvtsd2ss""".split(), ["%xmm2", "data(%rip)"]),
    *each("_ $1,data(%rip),%xmm1", "pshufd palignr pcmpistri pinsrq roundsd cmpsd".split()),
    *each("_ %xmm1,-32(%rsp)", "movaps movq movntdq".split()),
    "movq %xmm1,%rax", "movq %rax,%xmm9", "pmovmskb %xmm1,%esi", "cvtsi2sd %r8,%xmm1",
    "cvttsd2si data(%rip),%rdi", "stmxcsr -4(%rsp)", "movq data(%rip),%mm0", "emms",
    "fld1", "fldl data(%rip)", "fildl -8(%rsp)", "fnstcw -2(%rsp)", "fnstsw %ax", "fwait",
]

BRANCHES = [
    *each("_ j_ 1f; not %r9; 1:", ["", "{disp32}"], CONDITIONS),
    *each("_ jne 1f; 1:", ["", "{disp32}"]),
    *each("_ jmp 1f; not %r9; 1:", ["", "{disp32}", "bnd"]),
    "jmp *%r11", "jmp *(%rsp)", "jmp *end_pointer(%rip)", "call callee", "bnd call callee",
    "call 1f; 1: pop %r9", "call *%r10", "call *callee_pointer(%rip)", "ret", "rep ret",
    "bnd ret", "ret $16",
]

PROBED = [*ARITHMETIC, *RIP_RELATIVE, *NEARLY_NOPS, *STACK, *FLOATING_POINT, *BRANCHES]

# A probe that is asked for on one of these must go to a neighbour.
AVOIDED = [
    *each("_ jmp 1f; 1:", ["", "{disp32}"]),
    *each("mov %_", [f"{name},%{name}" for name in [*WIDE, "rsp"]]),
    *each("{disp8} lea 0(%_", [f"{name}),%{name}" for name in [*WIDE, "rsp"]]),
    "{disp32} lea 0(%rsi),%rsi", "{load} mov %rdi,%rdi", ".byte 0x48, 0x8d, 0x74, 0x26, 0",
    "xchg %ax,%ax", "nopl (%rax)", "{disp8} nopl 0(%rax,%rax,1)", "{disp8} nopw 0(%rax,%rax,1)",
    ".byte 0x66, 0x66, 0x66, 0x66, 0x90", "xchg %rax,%r8", "pause", "lock incq (%rbx)",
    "notrack jmp *%r11", "rep stosb", "pushf", "loop 1f; not %r9; 1:", "jrcxz 1f; not %r9; 1:",
    "vmovq %xmm1,%rax", "vpor %xmm1,%xmm2,%xmm3", "vcmpeqsd %xmm1,%xmm2,%xmm3", "vzeroupper",
]
FORMS = PROBED + AVOIDED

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
