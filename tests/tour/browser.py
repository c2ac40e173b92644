"""Helpers that open the viewer in Chromium, and a mock of a notebook's widget manager."""

import base64
import json

import numpy as np

# The part of a notebook's widget manager that the viewer uses.
MOCK_WIDGET_MANAGER = """async ({ state, buffers }) => {
  const decode = (text) => new DataView(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
  for (const [name, text] of Object.entries(buffers)) state[name] = decode(text);
  const [listeners, changed] = [{}, {}];
  window.outbox = [];
  window.receive = (content, texts) => listeners["msg:custom"](content, texts.map(decode));
  window.update = (name, value) => { state[name] = value; listeners[`change:${name}`]?.(); };
  const model = {
    get: (name) => state[name],
    set: (name, value) => { changed[name] = value; update(name, value); },
    save_changes() {
      outbox.push({ method: "update", state: { ...changed } });
      for (const name in changed) delete changed[name];
    },
    send: (content) => outbox.push({ method: "custom", content }),
    on: (event, listener) => { listeners[event] = listener; },
  };
  const url = URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" }));
  (await import(url)).default.render({ model, el: document.body });
}"""


def wait_for_render(page):
    page.evaluate("new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))")


def open_saved_page(page, tour, output_directory, *, playing=False):
    tour.save(output_directory / "tour.html")
    page.emulate_media(reduced_motion="no-preference" if playing else "reduce")
    page.goto((output_directory / "tour.html").as_uri())
    wait_for_render(page)
    wait_for_render(page)


class MockNotebook:
    """Relays a widget's messages between the page and Python."""

    def __init__(self, page, viewer, output_directory):
        self.page, self.viewer = page, viewer
        state = viewer.get_state()
        names = [name for name, value in state.items() if isinstance(value, bytes)]
        buffers = {name: base64.b64encode(state.pop(name)).decode() for name in names}
        (output_directory / "notebook.html").write_text(
            f"<!doctype html><style>{state['_css']}</style><body>"
        )
        page.emulate_media(reduced_motion="reduce")
        page.goto((output_directory / "notebook.html").as_uri())
        page.evaluate(
            MOCK_WIDGET_MANAGER, {"state": json.loads(json.dumps(state)), "buffers": buffers}
        )
        viewer._send = self.send_to_page
        wait_for_render(page)
        wait_for_render(page)

    def send_to_page(self, message, buffers=None):
        if message["method"] == "custom":
            texts = [base64.b64encode(buffer).decode() for buffer in buffers or []]
            self.page.evaluate("([a, b]) => receive(a, b)", [message["content"], texts])
        elif message["method"] == "update":
            self.page.evaluate(
                "(s) => Object.entries(s).map((e) => update(...e))", message["state"]
            )

    def sync_state(self):
        wait_for_render(self.page)
        return self.relay_messages()

    def relay_messages(self):
        for data in json.loads(self.page.evaluate("JSON.stringify(outbox.splice(0))")):
            self.viewer._handle_msg({"content": {"data": data}, "buffers": []})
        return self.viewer


def capture_canvas(page):
    wait_for_render(page)
    return page.evaluate("document.querySelector('canvas').toDataURL()")


def read_pixel(page, x, y):
    """Return the RGB color of the canvas at fractions of its size."""
    wait_for_render(page)
    read = "(c, p) => [...c.getContext('2d').getImageData(...p.map(x => x*c.width), 1, 1).data]"
    return page.locator("canvas").evaluate(read, [x, y])[:3]


def to_screen_coordinates(page, tour, points):
    box = page.locator("canvas").bounding_box()
    fractions = 0.5 + 0.5 * np.asarray(points) * [1, -1] / tour._compute_axis_limit()
    return (fractions * box["width"] + [box["x"], box["y"]]).tolist()


def drag_pointer(page, positions):
    page.mouse.move(*positions[0])
    page.mouse.down()
    for position in positions[1:]:
        page.mouse.move(*position)
    page.mouse.up()
