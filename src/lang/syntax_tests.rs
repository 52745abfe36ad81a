use super::*;

/// Lists a file's tests as `name:assertions`, followed by `skipped` or `empty` where that is so.
fn outline(path: &str, source: &str) -> String {
    let grammar = grammar(Path::new(path)).unwrap();
    Query::new(&(grammar.language)(), grammar.tests).unwrap();
    let describe = |test: &TestCase| {
        let skipped = if test.skips > 0 { " skipped" } else { "" };
        let empty = if test.is_empty { " empty" } else { "" };
        format!("{}:{}{skipped}{empty}", test.name, test.assertions)
    };
    tests(Path::new(path), source).unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn embedded<'a>(path: &str, source: &'a str) -> Vec<&'a str> {
    embedded_tests(Path::new(path), source).into_iter().map(|range| &source[range]).collect()
}

#[test]
fn python_tests_are_found() {
    let source = r#"
def helper(): pass
def test_a():
    assert f() == 1
    assert True
@pytest.mark.skip(reason="later")
@pytest.mark.parametrize("x", [1])
def test_b(x): assert x
class T(TestCase):
    def test_c(self):
        """Says nothing."""
        pass
    def test_d(self):
        self.skipTest("later")
        self.assertEqual(f(), 1)
    def test_e(self):
        return
        assert f()
@unittest.skip("later")
class U(TestCase):
    def test_f(self): f()
"#;
    let expected = "test_a:1, test_b:1 skipped, test_c:0 empty, test_d:1 skipped, test_e:1 empty, test_f:0 skipped";
    assert_eq!(outline("test_a.py", source), expected);
}

#[test]
fn a_python_mark_can_skip_the_whole_file() {
    assert_eq!(outline("test_a.py", "pytestmark = pytest.mark.skip\ndef test_a(): f()\n"), "test_a:0 skipped");
}

#[test]
fn a_function_named_like_a_test_in_a_source_file_is_none() {
    assert_eq!(outline("net.py", "def test_connection(): ping()\n"), "");
}

#[test]
fn a_python_doctest_is_embedded_test_code() {
    let source = "def f():\n    '''>>> f()\n    1'''\n    return 1\ndef g():\n    '''Plain.'''\n";
    assert_eq!(embedded("a.py", source), ["'''>>> f()\n    1'''"]);
}

#[test]
fn rust_tests_are_found_with_those_that_a_macro_makes() {
    let source = r#"
impl_for!(u8x4);
fn helper() {}
#[cfg(test)]
mod tests {
    #[test]
    fn a() { assert_eq!(f(), 1); assert!(true); }
    #[tokio::test]
    // Too slow.
    #[ignore]
    async fn b() { f().expect("fine"); }
    #[test]
    fn c() {}
    case!(d: 1 => 2);
}"#;
    assert_eq!(outline("src/lib.rs", source), "a:1, b:0 skipped, c:0 empty, d:0");
}

#[test]
fn rust_test_code_is_told_from_the_code_around_it() {
    let module = "#[cfg(test)]\n#[allow(unused)]\nmod tests { #[test] fn a() {} }";
    let example = "/// ```\n/// assert!(f());\n/// ```\n";
    let source = format!("/// Says yes.\n{example}fn f() {{}}\n{module}\n#[cfg(not(test))]\nfn g() {{}}\n");
    assert_eq!(embedded("src/lib.rs", &source), [example, module]);
}

#[test]
fn go_tests_are_found() {
    let source = "package p\nfunc TestMain(m *testing.M) {}\nfunc TestA(t *testing.T) { if f() { t.Fatal(\"no\") } }\n\
        func TestB(t *testing.T) {\n\tt.Skip()\n}\nfunc TestC(t *testing.T) {\n\t// Later.\n}\n";
    assert_eq!(outline("a_test.go", source), "TestA:1, TestB:0 skipped, TestC:0 empty");
}

#[test]
fn javascript_and_typescript_tests_are_found() {
    let source = r#"
it('a', () => { expect(f()).toBe(1); expect(true).toBe(true) })
test.skip(`b`, async function () { assert.equal(f(), 1) })
describe.skip('suite', () => { it("c", () => f()) })
test('d', { skip: 'later' }, () => {})
test.each([1, 2])('e %i', (n) => { assert(n) })
/x/.test('text')
"#
    .replace(")\n", ");\n");
    for path in ["a.test.js", "a.test.cts", "a.test.tsx"] {
        assert_eq!(outline(path, &source), "a:1, b:1 skipped, c:0 skipped, d:0 skipped empty, e %i:1", "{path}");
    }
}

#[test]
fn a_focused_test_skips_the_others() {
    assert_eq!(outline("a.test.js", "it.only('a', () => f());\nit('b', () => f());"), "a:0, b:0 skipped");
}

#[test]
fn ruby_tests_are_found() {
    let source = r#"
class CartTest < Minitest::Test
  def test_a; assert_equal 3, total([1, 2]); end
  def test_b
    skip
    assert f
  end
  def test_c
  end
end
describe Cart do
  it "d" do
    expect(total).to eq(3)
  end
  xit("e") { f }
end"#;
    assert_eq!(outline("test/a.rb", source), "test_a:1, test_b:1 skipped, test_c:0 empty, d:1, e:0 skipped");
}

#[test]
fn java_tests_are_found() {
    let source = "class CartTest { void helper() {} @Test void a() { assertEquals(3, total(1, 2)); }\n\
        @Disabled(\"later\") @Test void b() { f(); } @ParameterizedTest void c(int n) {} public void testD() { f(); } }";
    assert_eq!(outline("CartTest.java", source), "a:1, b:0 skipped, c:0 empty, testD:0");
}

#[test]
fn php_tests_are_found() {
    let source = r#"<?php class CartTest extends TestCase {
        public function testA() { $this->assertSame(3, total(1, 2)); }
        public function testB() { $this->markTestSkipped(); }
        #[Test] public function c() {}
        /** @test */
        public function d() { f(); }
        private function helper() {}
    }"#;
    assert_eq!(outline("CartTest.php", source), "testA:1, testB:0 skipped, c:0 empty, d:0");
}

#[test]
fn c_tests_are_the_functions_of_a_test_file_that_take_nothing() {
    let source = "static int twice(int n) { return n * 2; }\nstatic void adds(void) { TEST_ASSERT_TRUE(f()); }\n\
        void test_later(void) { TEST_IGNORE(); }\nint main(void) { adds(); }\n";
    assert_eq!(outline("tests/a.c", source), "adds:1, test_later:0 skipped");
}

#[test]
fn without_a_grammar_the_tests_cannot_be_told() {
    assert_eq!(tests(Path::new("CartTest.kt"), ""), None);
}
