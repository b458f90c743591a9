import pytest
from letters import letter

from filterd.mail import parse


def read(html):
    return parse(letter(html=html))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("V<b>ia</b>g<!-- x -->ra<br>now<TD>here", "Viagra now here"),
        ("<title>t</title><style>p{}</style><SCRIPT>if (a<b) x</script >shown", "shown"),
        ("1 < 2 &amp;lt; &#86;&#x000000000069;a&nbsp;&eacute;&bogus;", "1 < 2 &lt; Via é&bogus;"),
        ('<a title="<!-- >">shown</a><a title="-->">', "shown"),
        ('<font color=red">shown</font> "too"', 'shown "too"'),
        ("<!--[if mso]>a<![endif]--><!--[if !mso]><!-->b<!--<![endif]-->", "b"),
        ("<!-->shown<!-- never closed", "shown"),
        ("<div>" * 100_000 + "deep", "deep"),
        ("<b></b>" * 20_000 + "after padding", "after padding"),
    ],
    ids=range(9),
)
def test_text(html, text):
    assert read(html).text == text


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : none"><div>a</div><p>b</div>',
        "<span hidden>a</span>",
        '<span style="visibility:hidden">a</span>',
        '<span style="opacity:0">a</span>',
        '<span style="font-size:0px"><b>a</b></span>',
        '<span style="font-size: 1px">a</span>',
        '<span style="color:#FFFFFF">a</span>',
        "<font color=white>a</font>",
        '<span style="color:transparent">a</span>',
        '<div style="position:absolute;left:-9999px">a</div>',
        '<div style="max-height:0;overflow:hidden">a</div>',
        '<div style="overflow:hidden;height:0px">a</div>',
        '<style>.x, #y {display:none}</style><i class="w x">a</i><i id=y>a</i>',
        '<p style="display:none">a<p>',
        '<table><tr><td style="display:none"><table><tr><td>a</table><td>',
        '<div><span style="display:none">a</div>',
    ],
)
def test_hidden_text_is_left_out(hidden):
    assert read(f"{hidden}shown").text == "shown"


@pytest.mark.parametrize(
    "html",
    [
        '<td style="font-size:0px"><div style="font-size:14px">shown</div></td>',
        '<td bgcolor="#222222"><span style="color:#ffffff">shown</span>',
        '<p style="background-color:#fff">shown',
        '<p style="opacity:0.9;font-size:0.9em;line-height:0;overflow:hidden">shown',
        '<p style="font-size:11px">shown',
        '<img style="display:none">shown',
        '<p style="display:none;display:block">shown',
        '<p style="x-display:none" title="display:none">shown',
        '<p aria-hidden="true" class="a hidden b">shown',
        "<style>@media (width:9em) {.a {top:0} .x {display:none}}</style><p class=x>shown",
        "<style>.menu .x {display:none}</style><p class=x>shown",
    ],
)
def test_layout_tricks_do_not_hide_text(html):
    assert read(html).text == "shown"


WHITE = f'<font color="#ffffff">{"padding " * 60}</font>'


@pytest.mark.parametrize(
    ("html", "hidden"),
    [
        (f"<table bgcolor=navy><tr><td>shown</table>{WHITE}", True),
        (f'{WHITE}<a style="background:red;color:white">shown</a>', True),
        (f"<table bgcolor=navy><tr><td><table><tr><td>shown</table><p>{WHITE}</table>", False),
        (f"<body background=night.png>shown</div>{WHITE}", False),
        (f"<style>td {{background:navy}}</style><td>shown {WHITE}", False),
    ],
    ids=range(5),
)
def test_white_text_is_shown_only_on_a_backdrop(html, hidden):
    text = read(html).text
    assert ("shown" in text, "padding" in text) == (True, not hidden)


@pytest.mark.parametrize(
    ("html", "traits"),
    [
        ("<form><input TYPE='password'></form>", {"form", "password-field"}),
        ("<script>a()</script><iframe></iframe>", {"script", "frame"}),
        ('<script type="application/ld+json">{}</script>', set()),
        ("<a href=x><img src=y></a>", {"image-only"}),
        ("<img src=y>" + "word " * 20, set()),
    ],
)
def test_traits(html, traits):
    assert set(read(html).traits) == traits | {"html", "html-only"}


def test_links():
    html = "<a data-href=http://a.test HREF='h&#116;tp://b&period;test/'>x</a><area href=//c.test>"
    assert read(html).links == ["b.test", "c.test"]
