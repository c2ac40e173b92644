// The theme follows the host's background color, which works in any notebook front end.

/** Nine samples of viridis, the colormap of the plots. */
const COLORMAP =
  "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725".split(" ");
/** The canvas colors. The dark theme omits the colors that would be invisible on its background. */
const THEMES = {
  light: {
    name: "light", background: "#ffffff", foreground: "#000000", dimmed: "#e8e8e8",
    colormap: COLORMAP,
  },
  dark: {
    name: "dark", background: "#181818", foreground: "#ffffff", dimmed: "#303030",
    colormap: COLORMAP.slice(2),
  },
};
const DARK_SCHEME_QUERY = "(prefers-color-scheme: dark)";

/** Returns whether the nearest opaque background behind `element` is dark. */
function hasDarkBackground(element) {
  const getParent = (node) => node.parentElement ?? node.getRootNode().host;
  // Drawing a color converts any CSS color space to sRGB.
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  for (let node = getParent(element); node; node = getParent(node)) {
    context.clearRect(0, 0, 1, 1);
    context.fillStyle = getComputedStyle(node).backgroundColor;
    context.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = context.getImageData(0, 0, 1, 1).data;
    if (alpha > 127) return 0.3 * red + 0.59 * green + 0.11 * blue < 128;
  }
  return matchMedia(DARK_SCHEME_QUERY).matches;
}

/** Calls `listener` whenever the theme may have changed. Returns an object with `disconnect`. */
function observeTheme(listener) {
  const observer = new MutationObserver(listener);
  for (const node of [document.documentElement, document.body]) {
    observer.observe(node, { attributes: true });
  }
  const query = matchMedia(DARK_SCHEME_QUERY);
  query.addEventListener("change", listener);
  return {
    disconnect() {
      observer.disconnect();
      query.removeEventListener("change", listener);
    },
  };
}
