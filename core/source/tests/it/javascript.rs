use cohort_source::{Extent::*, graft};

use crate::hollow;

use crate::*;

pub(crate) const FILE: &str = r#"import { it } from 'vitest';
const assert = require('node:assert'), { total } = require('./calc');

describe('total', () => {
  it('adds', () => assert.equal(total([1, 2].map(x => x)), 3));
});

module.exports = { total };

if (import.meta.vitest) {
  test('inline', () => expect(1).toBe(1));
}
"#;

#[test]
fn finds_tests() {
    let more = "test.each([[1]])('row %i', f);\nit.skip.each`a`('table', f);\nfor (const n of all) test.concurrent(`n ${n}`, f);\n/a/.test('no');";
    for path in ["a.js", "a.ts", "a.tsx"] {
        let found = names(path, &edit(FILE, "", more));
        assert_eq!(found, ["adds", "inline", "row %i", "table", "n ${n}"]);
        let test = "it('a', x => { f('b', [1]) })";
        assert!(same_test(
            path,
            test,
            "it(\"c\", (x) => {\n  f(\"b\", [1,]); // why\n});"
        ));
        assert!(!same_test(path, test, &edit(test, "it", "it.skip")));
    }
}

#[test]
fn compares() {
    let case = "  it('adds'";
    for path in ["a.js", "a.ts"] {
        assert_extents(
            path,
            FILE,
            &[
                ("'vitest';", "\"vitest\" // runner", Same, Same),
                (", 3)", ", 4)", Altered, Same),
                ("toBe(1)", "toBe(2)", Same, Altered),
                ("{ it }", "{ it, vi }", Added, Same),
                ("{ total } =", "{ mean, total } =", Added, Same),
                ("./calc", "./fake", Altered, Same),
                ("= { total }", "= { total, assert }", Added, Same),
                ("= { total }", "= { total, ...other }", Altered, Same),
                ("describe(", "describe.skip(", Altered, Same),
                (case, "it('more', f);\nit('adds'", Added, Same),
                (case, "it.only('more', f);\nit('adds'", Altered, Same),
                (case, "beforeEach(f);\nit('adds'", Altered, Same),
                (case, "const total = () => 3;\nit('adds'", Altered, Same),
                ("  test(", "test('more', f);\ntest(", Same, Added),
                (
                    "",
                    "describe('new', () => { beforeEach(f); it('a', f) })",
                    Added,
                    Same,
                ),
                ("", "it('new', () => { vi.mock('./calc') })", Altered, Same),
                (
                    "",
                    "export class A { f() {} }\nexports.mean = () => 1;",
                    Added,
                    Same,
                ),
                ("", "exports.total = () => 3;", Altered, Same),
                ("", "function expect() {}", Altered, Same),
                ("", "assert.equal = () => {};", Altered, Same),
                ("", "import './patch';", Altered, Same),
            ],
        );
    }
}

#[test]
fn grafts_in_source_tests_and_the_vite_config() {
    let bent = edit(FILE, "toBe(1)", "toBe(2)");
    assert_eq!(graft("a.js", &bent, FILE).unwrap(), FILE);
    assert_eq!(graft("a.test.js", "it('a', f)", ""), None);

    let path = "web/vite.config.ts";
    let plain = "export default defineConfig({ base: '/' });";
    let tested = "import { skip } from './x';\nexport default defineConfig({ test: { exclude: skip }, base: '/' });";
    assert_same_program(path, graft(path, plain, tested), tested);
    assert!(!graft(path, tested, plain).unwrap().contains(','));
    assert_extents(
        path,
        tested,
        &[
            (": skip", ": []", Same, Altered),
            ("'/'", "'/a'", Altered, Same),
        ],
    );
}

#[test]
fn hollows() {
    let before = "exports.a = () => 1;\nclass A { f() { return 1 } }\nmodule.exports = { A };";
    let after = "exports.a = () => 2;\nexports.b = async x => x + 1;\nconst N = 2, c = function () { return N };\n\
        class A { f() { return 2 } g = () => 3; static h() { return 4 } }\n\
        class B extends A { constructor() { super(); this.x = 1 } }\n\
        export default function d() { return 5 }\nmodule.exports = { A, B, e() { return 6 } };";
    let expected = "exports.a = () => 1;\nexports.b = async x => {};\nconst N = 2, c = function () {};\n\
        class A { f() { return 1 } g = () => {}; static h() {} }\n\
        class B extends A { constructor() { super() } }\n\
        export default function d() {}\nmodule.exports = { A, B, e() {} };";
    assert_same_program("a.js", hollow("a.js", before, after), expected);
    assert_eq!(hollow("a.js", after, after), None);
}

#[test]
fn hollowed_typescript_still_compiles() {
    let after = "#!/usr/bin/env node\nexport function f(n: number): number { return n }";
    assert_eq!(
        hollow("a.ts", "", after).unwrap(),
        "#!/usr/bin/env node\n// @ts-nocheck\n\
         export function f(n: number): number {; return undefined as any}"
    );
}
