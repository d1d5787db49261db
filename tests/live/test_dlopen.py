"""A library that comes and goes, at a new address each time."""

FILES = {
    "plugin.c": "int loaded_calls; int serve(int n) { return n + ++loaded_calls; }\n",
    "host.c": r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <sys/mman.h>

        int main(void) {
            for (int round = 1; round <= 3; round++) {
                void* plugin = dlopen("./plugin.so", RTLD_NOW);
                int (*serve)(int) = dlsym(plugin, "serve");
                for (int i = 0; i < 2; i++) printf("%d\n", serve(10 * round));
                dlclose(plugin);
                mmap((void*)serve, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            }
        }
        """,
}


def test_every_load_is_probed(build, tool):
    build.script("gcc -g -O2 -shared -fPIC plugin.c -o plugin.so; gcc host.c -o host", FILES)
    run = tool.profile("./plugin.so", "serve n loaded_calls $retval", command=["./host"])
    assert run.counts("serve") == (6, 6)
    assert run.values("loaded_calls") == [0, 1] * 3
    assert run.values("$retval") == [11, 12, 21, 22, 31, 32]
