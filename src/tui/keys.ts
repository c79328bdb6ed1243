type Binding = {readonly keys: readonly string[]; readonly shown: string; readonly help: string};

/** The one table of keys: it drives the dispatch, the bottom line and the help. */
export const BINDINGS = {
  up: {keys: ['up', 'k'], shown: '↑', help: 'up'},
  down: {keys: ['down', 'j'], shown: '↓', help: 'down'},
  pageUp: {keys: ['pageup', 'ctrl-b', 'ctrl-u'], shown: 'PgUp', help: 'a page up'},
  pageDown: {keys: ['pagedown', 'ctrl-f', 'ctrl-d'], shown: 'PgDn', help: 'a page down'},
  first: {keys: ['g', 'home'], shown: 'g', help: 'to the top'},
  last: {keys: ['G', 'end'], shown: 'G', help: 'to the bottom'},
  open: {keys: ['enter'], shown: 'Enter', help: 'open: a ladder, the rules of a step, the layers of a hop'},
  back: {keys: ['esc', 'backspace'], shown: 'Esc', help: 'go back, or clear the filter'},
  right: {keys: ['right', 'l'], shown: '→', help: "list a story's connections; in a ladder, the next packet"},
  left: {keys: ['left', 'h'], shown: '←', help: 'fold the story; in a ladder, the packet before'},
  packets: {keys: ['p'], shown: 'p', help: 'list every packet of the connection'},
  nextMark: {keys: ['n'], shown: 'n', help: 'to the next packet that was lost, dropped or sent again'},
  previousMark: {keys: ['N'], shown: 'N', help: 'to the one before'},
  unfold: {keys: ['u'], shown: 'u', help: 'in a walk, unfold or fold all rules that did not match'},
  nextView: {keys: ['tab'], shown: 'Tab', help: 'next view: verdict, connections, overview (or 1, 2, 3)'},
  previousView: {keys: ['shift-tab'], shown: 'Shift-Tab', help: 'the view before'},
  filter: {keys: ['/'], shown: '/', help: 'filter the connections'},
  names: {keys: ['a'], shown: 'a', help: 'addresses or names'},
  freeze: {keys: ['f'], shown: 'f', help: 'freeze or resume a live capture'},
  help: {keys: ['?'], shown: '?', help: 'this help'},
  quit: {keys: ['q', 'ctrl-c'], shown: 'q', help: 'quit'},
} satisfies Record<string, Binding>;

export type Action = keyof typeof BINDINGS;
export type Hint = readonly [action: Action, meaning: string];

export const actionOf = (key: string): Action | undefined =>
  (Object.keys(BINDINGS) as Action[]).find(action => BINDINGS[action].keys.includes(key));
