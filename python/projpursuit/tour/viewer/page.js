// In a saved page, this object replaces the widget's model.

const { description, buffers } = JSON.parse(document.getElementById("state").textContent);
const state = { _description: description, selection: [], _groups: [], _view: [] };
for (const [name, base64] of Object.entries(buffers)) {
  const text = atob(base64);
  state[name] = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
}
const listeners = {};
const model = {
  get: (name) => state[name],
  set(name, value) {
    state[name] = value;
    listeners[`change:${name}`]?.();
  },
  on: (event, listener) => (listeners[event] = listener),
  save_changes() {},
};
render({ model, el: document.getElementById("tour") });
// In an iframe, taking the focus would scroll the parent page.
if (window === top) document.querySelector(".pp-tour").focus();
