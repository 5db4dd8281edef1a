"""What people do on the site's pages, in either browser."""

import re

from support.commands import wait_until
from support.pages import WITHOUT_CODE, cut_off

# Names of formats, tools and measures, which Chinese readers know as they are.
NOT_OURS = re.compile(
    r"lesionscore|English|Dice|Kappa|Brier|Excel|Holm|autoPET|Shift|Windows|Slicer|nibabel|Ctrl|SNAP|nrrd|LabelMe|_seg|prediction\.json"
)
COMMAND_OR_OPTION = re.compile(r"(?<![\w-])--[a-z]+|lesionscore [a-z]+|\.yaml|`")


def sign_in(page, name, password, language):
    page.goto(f"/language/{language}?next=/sign-in")
    page.fill("[name=name]", name)
    page.fill("[name=password]", password)
    page.click("button.main")
    page.wait_for_selector("[action='/sign-out']")


def check_page(page):
    """It names no command and, in Chinese, has no English word but the user's own."""
    page.wait_for_selector("main, #site")
    # Its times are local only once it has loaded.
    wait_until(lambda: page.evaluate("() => document.readyState") == "complete")
    text = page.evaluate(WITHOUT_CODE)
    assert not COMMAND_OR_OPTION.findall(text), page.url
    assert not re.findall(r"UTC|\dT\d\d:", text), page.url
    if page.evaluate("() => document.documentElement.lang") == "zh":
        ours = NOT_OURS.sub(
            "", re.sub(r"\.(xlsx|csv|nii|gz|zip)|#ff0000|{case}|[0-9a-f]{10,}", "", text)
        )
        english = set(re.findall("[A-Za-z]*[a-z]{3}[A-Za-z]*", ours))
        assert not english, (english, page.url)
    if hasattr(page, "set_viewport_size"):
        page.set_viewport_size({"width": 390, "height": 800})
        assert cut_off(page) == [], page.url
        page.set_viewport_size({"width": 1280, "height": 900})


def wait_for(page, *states):
    page.wait_for_selector(f"#state:not([data-state={'], [data-state='.join(MOVING)}])")
    state = page.evaluate("() => document.getElementById('state').dataset.state")
    assert state in states, page.inner_text("main")


MOVING = ("waiting", "checking", "queued", "scoring", "gone")


def press(page, selector, *states):
    """A button of an upload's page, and the state that it leads to."""
    page.evaluate("() => { document.getElementById('state').dataset.state = 'gone' }")
    page.click(selector)
    wait_for(page, *states)


def choose_files(page, path):
    if not path.is_dir():
        page.set_input_files("[name=files]", path)
    elif hasattr(page, "set_viewport_size"):
        page.set_input_files("[name=folder]", path)
    else:  # Marionette cannot choose a folder
        page.set_input_files("[name=files]", sorted(path.iterdir()))


def send_labels(page, path, track, split, *states, cases=None, reason=None):
    page.goto("/uploads?what=labels")
    page.select_option("[name=track]", track)
    page.select_option("[name=split]", split)
    choose_files(page, path)
    if cases:
        page.set_input_files("[name=cases]", cases)
    if reason:
        page.fill("[name=reason]", reason)
    page.check("[name=reviewed]")
    page.click("#send")
    wait_for(page, *states)


def send_predictions(page, path, board, model, *states):
    page.goto("/uploads?what=predictions")
    page.select_option("[name=board]", board)
    page.fill("[name=model]", model)
    choose_files(page, path)
    page.click("#send")
    wait_for(page, *states)


def answer(page, answers, *states):
    for question, value in answers.items():
        page.select_option(f"[name='{question}']", value)
    press(page, "#answer", *states)


def add_team(page, name):
    """Gives the password."""
    page.goto("/accounts")
    page.fill("#new [name=name]", name)
    page.fill("#new [name=new_team]", name)
    page.click("#new button")
    return page.inner_text("#password")
