import {cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {setImmediate} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';
import {stripVTControlCharacters} from 'node:util';
import {renderToString} from 'ink';
import {createElement} from 'react';
import {gatherEvidence} from '../../src/input/gather.ts';
import {BottomBar, TopBar} from '../../src/tui/bars.tsx';
import {Ui} from '../../src/tui/ui.ts';
import {explainEvidence} from '../../src/view/explain.ts';

export const TOUR = fileURLToPath(new URL('../../samples/service-tour', import.meta.url));

export const reportOn = async (...paths) => explainEvidence(await gatherEvidence(paths));

/** A copy of the sample, with some of its text files changed. */
export function changedTour(context, changes) {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-tour-'));
  context.after(() => rmSync(folder, {recursive: true}));
  cpSync(TOUR, folder, {recursive: true});
  for (const [file, change] of Object.entries(changes))
    writeFileSync(join(folder, file), change(readFileSync(join(folder, file), 'utf8')));
  return folder;
}

/** The UI without a terminal. Like a terminal, it draws after each key. */
export class Driver {
  constructor(report, {width = 80, height = 24, live = false, view = '2'} = {}) {
    Object.assign(this, {width, height, ui: new Ui(live)});
    if (report) this.ui.setReport(report);
    if (report && view) this.ui.press(view);
  }

  get body() {
    return this.ui.body(this.width, this.height - 2);
  }

  get screen() {
    const bar = type => renderToString(createElement(type, {ui: this.ui, width: this.width}), {columns: this.width});
    return stripVTControlCharacters([bar(TopBar), ...this.body, bar(BottomBar)].join('\n')).replace(/ +$/gm, '');
  }

  get selected() {
    return this.body.map(stripVTControlCharacters).find(row => row.startsWith('>'));
  }

  press(...keys) {
    for (const key of keys) {
      this.ui.press(key);
      this.body;
    }
    return this;
  }

  filter(text) {
    return this.press('/', 'ctrl-u', ...text, 'enter');
  }

  moveTo(pattern) {
    for (let tries = 0; !pattern.test(this.selected); tries++) {
      if (tries > 100) throw new Error(`no row matches ${pattern} on:\n${this.screen}`);
      this.press('j');
    }
    return this;
  }

  async settled() {
    await setImmediate();
    return this;
  }
}
