import {execFileSync} from 'node:child_process';
import {mkdtempSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {quote} from 'shell-quote';
import {CLI, until} from '../support/namespaces.js';

export const hopline = (...args) => quote([process.execPath, CLI, ...args]);

/** A shell in a tmux server of its own. */
export class Terminal {
  folder = mkdtempSync(join(tmpdir(), 'hopline-ui-'));
  server = ['-u', '-f', '/dev/null', '-S', join(this.folder, 'socket')];

  constructor(width, height) {
    const shell = ['env', '-u', 'NO_COLOR', '-u', 'FORCE_COLOR', '-u', 'CI', 'PS1=$ ', 'sh'];
    this.tmux('new-session', '-d', '-x', width, '-y', height, ...shell, ';', 'set', 'status', 'off');
    this.resize(width, height);
  }

  tmux(...args) {
    return execFileSync('tmux', [...this.server, ...args.map(String)], {encoding: 'utf8'});
  }

  /** Types the text as it is, and Enter. */
  enter(text) {
    this.tmux('send-keys', '-l', text);
    this.press('Enter');
  }

  press(...keys) {
    this.tmux('send-keys', ...keys);
  }

  resize(width, height) {
    this.tmux('resize-window', '-x', width, '-y', height);
  }

  screen({colours = false} = {}) {
    return this.tmux('capture-pane', '-p', ...(colours ? ['-e', '-N'] : []));
  }

  /** One of tmux's formats, such as `alternate_on`. */
  state(name) {
    return this.tmux('display-message', '-p', `#{${name}}`).trim();
  }

  async showing(pattern) {
    let screen;
    const matches = () => {
      screen = this.screen();
      return pattern.test(screen);
    };
    await until(pattern, matches).catch(error => {
      throw new Error(`${error.message} on:\n${screen}`);
    });
    return screen;
  }

  close() {
    this.tmux('kill-server');
    rmSync(this.folder, {recursive: true, force: true});
  }
}
