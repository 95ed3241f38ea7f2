"""The text and the page that `tessera plan` writes."""

import subprocess
from html.parser import HTMLParser

from plan_helpers import ROOT, TESSERA, Plan, as_yaml, node, output, plan_of, pod, refusal, template, workload

EXAMPLE = ["--nodes", ROOT / "examples/plan/nodes.yaml", "--pods", ROOT / "examples/plan/pods.yaml"]
HOSTILE = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>&amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def of_class(self, name):
        return [attributes for _, attributes in self.elements if attributes.get("class") == name]


def named_everywhere(name):
    return [node(name, labels={"nvidia.com/gpu.product": name}), {"kind": name},
            pod(name, 0.5, metadata={"namespace": name}), pod(name + "2", name)]


def test_the_example_saves_gpus_and_its_text_agrees_with_its_json():
    plan, text = Plan(*EXAMPLE), output(*EXAMPLE)
    needed, baseline = plan.summary["gpusNeeded"], plan.baseline["gpusNeeded"]
    assert needed < baseline == 16
    assert text.startswith(f"{needed} GPUs needed, instead of 16: {16 - needed} saved.\n")
    assert all(name in text for name in plan.placed)
    assert f"  giant\n    {plan.unplaced['giant']}\n" in text


def test_text_stays_short_however_many_pods_do_not_fit():
    objects = [node("n"), workload("Deployment", "w", template(whole=1), replicas=5000),
               *(pod(f"odd-{i}", f"x{i}") for i in range(50))]
    text = output("-f", "-", stdin=as_yaml(objects))
    assert "Not placed: 5048 pods" in text and "w-7 and 4992 more" in text
    assert "41 more, for other reasons" in text and text.count("\n") < 50


def test_names_cannot_steer_the_terminal():
    name = "a\x1b[2J\x9b\r\u202eb"
    text = output("-f", "-", stdin=as_yaml(named_everywhere(name)))
    complaint = refusal("-f", "-", stdin=as_yaml([node(name), node(name)]))
    for printed in (text, complaint):
        assert "a\\x1b[2J\\u009b\\x0d\\u202eb" in printed and printed.replace("\n", "").isprintable()
    assert plan_of(named_everywhere(name)).placed == {name: (name, [0])}


def test_the_page_draws_every_card_and_slice():
    plan, page = Plan(*EXAMPLE), Page(output(*EXAMPLE, "--output", "html"))
    assert len(page.of_class("card")) == plan.summary["gpus"]
    slices = [each for kind in ("whole", "sliced") for each in page.of_class(kind) if "title" in each]
    assert sorted(each["title"].split(":")[0] for each in slices) == sorted(
        f"{name} on GPU {gpu}" for name, (_, gpus) in plan.placed.items() for gpu in gpus)
    assert {each["style"] for each in slices if each["title"].startswith("notebook")} == {"width:25%"}
    assert plan.unplaced["giant"] in page.text


def test_names_in_the_page_stay_text_and_it_loads_nothing():
    html = output("-f", "-", "--output", "html", stdin=as_yaml(named_everywhere(HOSTILE)))
    page = Page(html)
    assert HOSTILE in page.text and "url(" not in html and "@import" not in html
    assert not {tag for tag, _ in page.elements} & {"script", "img", "link", "iframe"}
    assert {key for _, attributes in page.elements for key in attributes} <= {
        "class", "style", "title", "open", "lang", "charset", "name", "content", "http-equiv"}


def test_a_report_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([TESSERA, "plan", *EXAMPLE], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write the report" in done.stderr


def test_the_manual_covers_every_flag_and_field():
    manual = (ROOT / "docs/plan.md").read_text()
    flags = [word for word in output("--help").split() if word.startswith("--") and word != "--help"]
    timed = pod("a", metadata={"creationTimestamp": "2026-01-01T00:00:00Z"})
    summary = plan_of([node("n"), timed], "--replay").summary
    fields = [*summary, *summary["oneGpuPerPod"], *summary["strandedBy"], *summary["replay"]]
    assert [word for word in flags + fields if f"`{word}" not in manual] == []
