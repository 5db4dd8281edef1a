"""Looking at pages in a browser."""

import base64
import io
import re

import numpy as np
from PIL import Image, ImageOps

CUT_OFF = """() => [...document.querySelectorAll("body *")].filter((node) => {
    // A matrix of many classes cannot fit, so it scrolls inside its box.
    if (node.closest("svg, select, .scrolls > .confusion") || !node.checkVisibility()) return false;
    const spills = node.scrollWidth > node.clientWidth + 1 && node.matches("td, th, dd, p, dialog");
    return spills || node.getBoundingClientRect().right > innerWidth + 1;
}).map((node) => node.outerHTML.slice(0, 120))"""
WITHOUT_CODE = """() => {
    const copy = document.body.cloneNode(true);
    copy.querySelectorAll("script, style, code").forEach((node) => node.remove());
    copy.querySelectorAll("*").forEach((node) => node.append("|"));
    return copy.textContent;
}"""


def open_first(page):
    page.locator(".open").first.click()
    page.wait_for_selector("dialog[open]")


def cut_off(page):
    """The elements that reach past the window, or whose text is wider than they are."""
    return page.evaluate(CUT_OFF)


def english_in(page):
    """Each run of three English words, outside code."""
    text = re.sub("`[^`]*`", "", page.evaluate(WITHOUT_CODE))
    return re.findall(r"\b[A-Za-z]+ [a-z]+ [a-z]{2,}\b", text)


def view_pixels(page, name):
    """The square in the middle of one view, at 384 pixels, as (row, column, colour)."""
    address = page.evaluate(f"document.querySelector('.view.{name} canvas').toDataURL()")
    picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    return np.array(ImageOps.fit(picture.convert("RGB"), (384, 384), Image.NEAREST), int)


def tinted(pixels):
    """Where the reference's blue is, and where the prediction's orange."""
    bluer = pixels[..., 2] - pixels[..., 0]
    return bluer > 30, bluer < -30
