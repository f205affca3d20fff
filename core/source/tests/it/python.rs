use cohort_source::{Extent::*, graft};

use crate::hollow;

use crate::*;

const PATH: &str = "shop/calc.py";
pub(crate) const FILE: &str = r#"import unittest
from math import floor

__all__ = ["total"]


def total(prices):
    """Adds up.

    >>> total([1])
    1
    """
    return floor(sum(prices))


class Cart:
    def size(self):
        return 0


def test_total():
    if total:
        print('a')
    assert total([1, 2]) == 3


class CartTest(unittest.TestCase):
    def test_size(self):
        self.assertEqual(Cart().size(), 0)
"#;

#[test]
fn finds_tests() {
    assert_eq!(names(PATH, FILE), ["test_total", "test_size", "total"]);
    let test = "def test_a(x):\n    assert f('it\\'s', 1) == 2\n";
    let formatted =
        "def test_b(x,):\n  \"\"\"Why.\"\"\"\n  assert (\n    f(\"it's\", 1,) == 2  # two\n  );\n";
    assert!(same_test(PATH, test, formatted));
    assert!(!same_test(PATH, test, &format!("@skip\n{test}")));
    assert!(!same_test(PATH, test, &edit(test, "1", "(1,)")));
}

#[test]
fn compares() {
    assert_extents(
        PATH,
        FILE,
        &[
            ("Adds up.", "Sums.", Same, Same),
            ("'a'", "\"a\"", Same, Same),
            ("    1\n", "    2\n", Same, Altered),
            ("    assert total", "        assert total", Same, Altered),
            ("def test_total", "@skip\ndef test_total", Same, Altered),
            ("return 0", "return 1", Altered, Same),
            ("import floor", "import (ceil, floor)", Added, Same),
            ("import floor", "import ceil as floor", Altered, Same),
            ("[\"total\"]", "['Cart', 'total']", Added, Same),
            ("", "def test_more():\n    pass", Same, Added),
            ("", "def test_total():\n    pass", Same, Altered),
            ("", "    def test_more(self):\n        pass", Same, Added),
            ("", "    def setUp(self):\n        pass", Same, Altered),
            (
                "",
                "    def assertEqual(self, a, b):\n        pass",
                Same,
                Altered,
            ),
            (
                "",
                "class More(unittest.TestCase):\n    def setUp(self):\n        pass",
                Same,
                Added,
            ),
            (
                "",
                "import pytest\nLIMIT = [1]\n@pytest.fixture\ndef cart():\n    pass",
                Added,
                Same,
            ),
            (
                "",
                "@pytest.fixture(autouse=True)\ndef cart():\n    pass",
                Altered,
                Same,
            ),
            ("", "def sum(all):\n    return 3", Altered, Same),
            ("", "from other import *", Altered, Same),
            ("", "unittest.TestCase.run = id", Altered, Same),
            ("", "x = setattr(a, 'b', 1)", Altered, Same),
            ("", "class New:\n    patch()", Altered, Same),
            ("", "collect_ignore = ['a.py']", Altered, Same),
            ("", "pytestmark = pytest.mark.skip", Altered, Same),
        ],
    );
}

#[test]
fn grafts_tests_with_their_imports() {
    let code = "from math import floor\n__all__ = ['total']\ndef total(prices): return floor(sum(prices))\n\
        class Cart:\n  def size(self):\n    return 0\n";
    assert_same_program(PATH, graft(PATH, code, FILE), FILE);
    assert_eq!(names(PATH, &graft(PATH, FILE, "").unwrap()), [""; 0]);
    assert_eq!(graft(PATH, code, code), None);
}

#[test]
fn hollows() {
    let before = "from math import floor\ndef helper(x):\n  return floor(x)\nclass A:\n  @cache\n  def f(self):\n    return helper(1)\n";
    let after = "N = 2\nclass A:\n    def f(self):\n        return 2\n    @property\n    def g(self):\n        '''\n        >>> 1\n        '''\n        x = 1\n        return x\n\
        twice = lambda x: 2 * x\ndef test_g():\n    assert A().g\n";
    let expected = "from math import floor\nN = 2\ndef helper(x):\n    return floor(x)\n\
        class A:\n    @cache\n    def f(self):\n        return helper(1)\n    @property\n    def g(self):\n        '''\n        >>> 1\n        '''\n        return None\n\
        twice = lambda x: None\ndef test_g():\n    assert A().g\n";
    assert_same_program(PATH, hollow(PATH, before, after), expected);
    assert_eq!(
        hollow(PATH, FILE, &edit(FILE, "return 0", "return 1")),
        None
    );
}
