"""The tests' own bookkeeping."""

import re
import unittest
from pathlib import Path


class Index(unittest.TestCase):
    def test_each_of_the_22_known_failures_has_a_test(self):
        suites = unittest.TestLoader().discover(str(Path(__file__).parent))
        self.assertEqual(set(map(int, re.findall(r"_hami(\d\d)", str(suites)))), set(range(1, 23)))
