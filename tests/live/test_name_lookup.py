"""A name in a value means what it means to the compiler, however many things bear it."""
import pytest

HIDING = """
    int limit = 1;
    namespace shop {
    struct Root { static int limit; };
    int Root::limit = 2;
    struct Base : Root { int id = 3; };
    }
    struct Shared { int stock = 5; };
    struct Item : shop::Base, virtual Shared {
        union { int id = 4; float weight; };
        int price();
    };
    int Item::price() { return limit + id + stock; }
    int main() { return Item().price() != 11; }
"""

EMBEDDED = """package main

type Deep struct{ id int }
type Left struct{ Deep }
type Right struct{ id int }
type Both struct {
    Left
    Right
}

//go:noinline
func show(both *Both) int { return both.id }

func main() { println(show(&Both{Left{Deep{1}}, Right{2}})) }
"""

HANDLES = {
    "first.c": """
        struct handle { int size, id; } other = {1, 2};
        struct ticket { int seat; } spare;
    """,
    "second.c": """
        struct handle { int id, size; } mine = {3, 4};
        struct ticket { int seat; } booked = {5};
    """,
    "main.c": """
        extern struct handle mine;
        extern struct ticket booked;
        void use(struct handle *handle, struct ticket *ticket) {}
        int main(void) { use(&mine, &booked); }
    """,
}


@pytest.mark.parametrize("compiler", ["g++", "g++ -gdwarf-4", "clang++-16"])
def test_a_class_hides_its_bases_and_they_hide_the_globals(tool, build, compiler):
    run = tool.profile(build.cxx(HIDING, "-g -O0", compiler), "price id limit global=::limit")
    assert [call["args"] for call in run.trace] == [{"id": 4, "limit": 2, "global": 1}]


def test_a_member_of_a_virtual_base_names_the_class_to_probe(tool, build):
    error = tool("add", "-n", build.cxx(HIDING, "-g -O0"), "price stock", status=1).stderr
    assert "hint: read it in a method of Shared, or through a pointer to Shared" in error


def test_go_takes_the_least_deeply_embedded_field(tool, build):
    assert tool.profile(build.go(EMBEDDED), "main.show both.id").values("both.id") == [2]


def test_a_declared_struct_is_read_only_if_its_definitions_agree(tool, build):
    prog = build.script("gcc -g first.c second.c main.c -o prog", HANDLES) / "prog"
    assert tool.profile(prog, "use ticket->seat").values("ticket->seat") == [5]
    assert "defined in several ways" in tool("add", "-n", prog, "use handle->id", status=1).stderr


def test_a_declared_class_is_not_one_that_is_private_to_another_file(tool, build):
    files = {"first.cpp": "namespace { struct Key { int size, id; } key; } void* any = &key;",
             "second.cpp": "struct Key { int id, size; } mine = {3, 4};",
             "main.cpp": "extern struct Key mine; void use(Key* key) {} int main() { use(&mine); }"}
    prog = build.script("g++ -g first.cpp second.cpp main.cpp -o prog", files) / "prog"
    assert tool.profile(prog, "use key->id").values("key->id") == [3]
