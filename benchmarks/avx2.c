/* Hides all that is newer than AVX2 from a process, so that its libraries choose an ordinary laptop's code.
 *
 *     gcc -O2 -shared -fPIC -o avx2.so benchmarks/avx2.c
 *     LD_PRELOAD=$PWD/avx2.so JAX_COMPILATION_CACHE_DIR=avx2-cache python -m benchmarks.tracking ...
 *
 * It needs x86-64 Linux with the flag cpuid_fault: each CPUID instruction then traps, and is answered here.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPUID_OPCODE 0xa20f
#define AVX512_IN_EBX 0xdc230000u
#define AVX512_IN_ECX 0x00005842u
#define AVX512_AND_AMX_IN_EDX 0x03c0010cu

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || *(unsigned short *)registers[REG_RIP] != CPUID_OPCODE) {
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && part == 0) b &= ~AVX512_IN_EBX, c &= ~AVX512_IN_ECX, d &= ~AVX512_AND_AMX_IN_EDX;
    /* AVX-VNNI, bfloat16 and AVX10. */
    if (leaf == 7 && part == 1) a = d = 0;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void hide(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0)) {
        perror("this CPU cannot hide its features");
        exit(1);
    }
}
