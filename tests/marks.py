"""Marks that several files of tests share."""
import os

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
