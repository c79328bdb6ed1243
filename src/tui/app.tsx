import type {ReadStream} from 'node:tty';
import {Box, type Instance, type Key, render, useApp, useInput} from 'ink';
import {type ReactNode, useLayoutEffect, useSyncExternalStore} from 'react';
import {BottomBar, TopBar} from './bars.tsx';
import type {Screen} from './screen.ts';
import type {Ui} from './ui.ts';

/** Ink calls the Backspace of most terminals `delete`. */
const KEY_NAMES: readonly (readonly [keyof Key, string])[] = [
  ['upArrow', 'up'],
  ['downArrow', 'down'],
  ['leftArrow', 'left'],
  ['rightArrow', 'right'],
  ['pageUp', 'pageup'],
  ['pageDown', 'pagedown'],
  ['home', 'home'],
  ['end', 'end'],
  ['return', 'enter'],
  ['escape', 'esc'],
  ['backspace', 'backspace'],
  ['delete', 'backspace'],
  ['tab', 'tab'],
];

const CHARACTER_NAMES: Readonly<Record<string, string>> = {
  '\r': 'enter',
  '\n': 'enter',
  '\t': 'tab',
  '\x7f': 'backspace',
};

const nameOfCharacter = (character: string): string =>
  CHARACTER_NAMES[character] ??
  (character < ' ' ? `ctrl-${String.fromCharCode(character.charCodeAt(0) + 96)}` : character);

/** Text that is pasted, or typed over a slow line, comes as one piece. */
function keysOf(input: string, key: Key): string[] {
  const name = KEY_NAMES.find(([flag]) => key[flag])?.[1];
  if (name) return [name === 'tab' && key.shift ? 'shift-tab' : name];
  if (key.ctrl) return [`ctrl-${input}`];
  return [...(key.meta ? ['esc'] : []), ...[...input].map(nameOfCharacter)];
}

function App({ui, screen}: {readonly ui: Ui; readonly screen: Screen}): ReactNode {
  const {exit} = useApp();
  useSyncExternalStore(ui.subscribe, ui.version);
  useInput((input, key) => {
    for (const name of keysOf(input, key)) ui.press(name);
    if (ui.hasQuit) exit();
  });
  // Ink unmounts on every exit, a signal and a crash included, so this always restores the terminal.
  useLayoutEffect(() => {
    screen.open(() => ui.redraw());
    return () => screen.close();
  }, [ui, screen]);
  useLayoutEffect(() => screen.setBody(ui.body(screen.columns, screen.rows - 2)));
  return (
    <Box flexDirection="column" width={screen.columns}>
      <TopBar ui={ui} width={screen.columns} />
      <BottomBar ui={ui} width={screen.columns} />
    </Box>
  );
}

/** With `debug`, Ink hands over each frame whole and at once, and does so even where `CI` is set. */
export const mount = (ui: Ui, screen: Screen, keyboard: ReadStream): Instance =>
  render(<App ui={ui} screen={screen} />, {
    stdout: screen as unknown as NodeJS.WriteStream,
    stdin: keyboard as NodeJS.ReadStream,
    debug: true,
    exitOnCtrlC: false,
    patchConsole: false,
  });
