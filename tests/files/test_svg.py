"""The flame graph of dwell export --format svg."""
from xml.etree import ElementTree

import pytest

from stories import HOSTILE_NAMES, SERVER, hostile_story, sketch

SVG = "{http://www.w3.org/2000/svg}"


def graph(folder, story, *options):
    return ElementTree.fromstring(sketch(folder, story).read("export", "--format", "svg", *options))


def boxes(root):
    """(name, left, right, top, fill) of each."""
    found = []
    for box in root.iter(f"{SVG}g"):
        shape = box.find(f"{SVG}rect").attrib
        found.append((box.find(f"{SVG}title").text.rsplit(" (", 1)[0], float(shape["x"]),
                      float(shape["x"]) + float(shape["width"]), float(shape["y"]), shape["fill"]))
    return found


def test_boxes_are_as_wide_as_their_time_and_hang_from_their_callers(folder):
    drawn = boxes(graph(folder, SERVER))
    by_name = {name: rest for name, *rest in drawn}
    whole = by_name["all"][1] - by_name["all"][0]
    for name, ms in (("server", 100), ("serve", 100), ("skip_[i]", 20), ("io_schedule_[k]", 40), ("tidy", 33)):
        assert by_name[name][1] - by_name[name][0] == pytest.approx(whole * ms / 300, abs=1.5)
    for name, left, right, top, _ in drawn[1:]:
        assert sum(0 < top - other[3] < 20 and other[1] <= left and right <= other[2] + 0.1 for other in drawn) == 1
        assert sum(other[3] == top and other[1] < right and left < other[2] for other in drawn) == 1, name
    assert by_name["fdatasync"][3] == by_name["pthread_cond_wait"][3] != by_name["deflate"][3]


def test_numbered_threads_share_a_box_and_slivers_are_left_out(folder):
    story = ("1 thread pool-1\n1 run 0 9000 f\n2 thread pool-22\n2 run 0 9000 f\n2 run 9000 9001 rare\n"
             "3 thread x264\n3 run 0 900 g")
    assert sorted(name for name, *_ in boxes(graph(folder, story))) == ["all", "f", "g", "pool-*", "x264"]


def test_hostile_names_stay_text(folder):
    root = graph(folder, hostile_story() + "99 thread a&b]]>\\xef\\xbf\\xbf\n99 run 0 10 f\n")
    names = [name for name, *_ in boxes(root)]
    assert {element.tag[len(SVG):] for element in root.iter()} == {"svg", "style", "rect", "text", "g", "title"}
    assert len(names) == 3 + 3 * len(HOSTILE_NAMES)
    assert HOSTILE_NAMES[0].decode() in names and "a&b]]>\\uffff" in names


def test_an_empty_selection_is_still_a_picture(folder):
    assert not boxes(graph(folder, SERVER, "--comm", "nobody"))
