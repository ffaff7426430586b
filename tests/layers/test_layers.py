# SPDX-License-Identifier: BSD-3-Clause
"""Runs layers.py on small crates."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = "// mod high;\nmod low;\npub mod middle;\nmod high;\npub use high::Top;\n"
ABOVE = "`middle` names `high`, which is above it"


def check(file: str, text: str, root: str = ROOT) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, file).write_text(text)
        Path(folder, "lib.rs").write_text(root)
        command = [sys.executable, str(Path(__file__).with_name("layers.py")), "."]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return result.returncode, result.stderr.strip()


class Layers(unittest.TestCase):
    def test_a_fault_is_named_with_its_file_and_line(self) -> None:
        for file, text, line, fault in [
            ("middle.rs", "\nuse crate::high::Top;", 2, ABOVE),
            ("middle/a.rs", "fn f<'a>(_: &'a u8) {\n    g('\"', crate::high::f::<u8>());\n}", 2, ABOVE),
            ("middle/a.rs", "use crate::{\n    low::{self, A as B},\n    high::{C, D},\n};", 3, ABOVE),
            ("middle/mod.rs", "use super::high;", 1, ABOVE),
            ("middle/a/b.rs", "use super::super::{super::high::Top};", 1, ABOVE),
            ("middle/mod.rs", "mod inner { fn f() {} }\nuse self::super::high::Top;", 2, ABOVE),
            ("middle.rs", "use crate::low::{A, b::*};", 1, "`middle` imports from `low` with a glob"),
            ("middle.rs", "use super::*;", 1, "`middle` names `crate::*`, which is in no layer"),
            ("middle.rs", "use crate::Top;", 1, "`middle` names `crate::Top`, which is in no layer"),
            ("middle.rs", "use crate as root;", 1, "`middle` names `crate`, which is in no layer"),
            ("stray.rs", "", 1, "lib.rs declares no layer `stray`"),
        ]:
            with self.subTest(text):
                self.assertEqual(check(file, text), (1, f"{file}:{line}: {fault}"))

    def test_a_layer_may_name_itself_and_those_below(self) -> None:
        for file, text in [
            ("middle/a.rs", "use crate::{low::A, middle::b::*};\nuse super::{high, *};\npub(crate) fn f() {}"),
            ("middle/mod.rs", "mod tests { use super::*; use super::super::low::A; }"),
            ("middle.rs", '/// [`crate::high`]\n/* crate::high */ f("\\"crate::high", r#""crate::high"#);'),
        ]:
            with self.subTest(text):
                self.assertEqual(check(file, text), (0, ""))

    def test_the_order_is_that_of_the_root(self) -> None:
        self.assertEqual(check("middle.rs", "use crate::high::Top;", "mod high;\nmod middle;"), (0, ""))
