// The address holds the view, so that it can be reloaded, gone back to and pasted to a colleague:
// #TAB or #incidents/ID, then choices such as ?process=shop&search=recv. No address takes a dump.

/** @typedef {Record<string, string | undefined>} Choices One that is empty is left out. */

export const tabNames = ["overview", "stacks", "history", "incidents"];

export function address() {
  const [, tab = "", id = "", query = ""] = /^#([^/?]*)\/?([^/?]*)[^?]*\??(.*)/.exec(location.hash) ?? [];
  /** @type {Choices} */
  const choices = Object.fromEntries(new URLSearchParams(query));
  return { tab: tabNames.includes(tab) ? tab : "overview", id: tab === "incidents" ? id : "", choices };
}

/** The process that the reader has picked stays picked. @param {string} view @param {Choices} choices */
export function hrefOf(view, choices = {}) {
  const all = Object.entries({ process: address().choices.process, ...choices });
  const query = String(new URLSearchParams(all.flatMap(([name, value]) => (value ? [[name, value]] : []))));
  return `#${view}${query && "?"}${query.replaceAll("%3A", ":").replaceAll("%2C", ",")}`;
}

/**
 * Changes some choices of the view that is shown.
 * @param {Choices} changes
 * @param {boolean} isStep Whether Back should undo it.
 */
export function choose(changes, isStep) {
  const { tab, id, choices } = address();
  const href = hrefOf(id ? `${tab}/${id}` : tab, { ...choices, ...changes });
  if (isStep) location.assign(href);
  else location.replace(href);
}
