import {closeSync, lstatSync, openSync, rmSync, type Stats, statSync, writeFileSync} from 'node:fs';
import {UserError} from '../base/problem.ts';
import type {Report} from '../explain/report.ts';
import type {Evidence} from '../input/evidence.ts';
import {htmlOf} from '../output/html/page.ts';
import {writeMergedPcapng} from '../output/merged-pcapng.ts';
import type {ExplainFlags} from './explain.ts';
import {say} from './terminal.ts';

type Write = (bytes: Uint8Array | string) => void;

const OWNER_ONLY = 0o600;
const statOf = (path: string): Stats | undefined => statSync(path, {throwIfNoEntry: false});

/** Says what stands in the way of --html and --pcapng, before the captures are read. */
export function checkExportFiles({html, pcapng, force}: ExplainFlags, {captures}: Evidence): void {
  if (html === pcapng) throw new UserError('--html and --pcapng need different files');
  for (const path of [html, pcapng].filter(each => each !== undefined)) {
    if (path === '' || path[0] === '-') throw new UserError(`--html and --pcapng need a file's name, not "${path}"`);
    const target = lstatSync(path, {throwIfNoEntry: false});
    if (!target) continue;
    if (!target.isFile()) throw new UserError(`${path} exists and is not a plain file`);
    const sources = captures.map(({capture}) => statOf(capture.file));
    if (sources.some(source => source?.ino === target.ino && source.dev === target.dev))
      throw new UserError(`${path} is one of the captures being read; write to another place`);
    if (!force) throw new UserError(`${path} exists; --force overwrites it`);
  }
}

/** Captures and rules are private, so the file is always a new one that only its owner can read. */
async function writeFile(path: string, force: boolean, fill: (write: Write) => unknown): Promise<void> {
  let descriptor: number | undefined;
  try {
    await fill(bytes => {
      if (descriptor === undefined && force) rmSync(path, {force: true});
      descriptor ??= openSync(path, 'wx', OWNER_ONLY);
      writeFileSync(descriptor, bytes);
    });
  } catch (error) {
    if (descriptor !== undefined) rmSync(path);
    throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  say(`wrote ${path}`);
}

export async function exportFiles(report: Report, {html, pcapng, filter, force = false}: ExplainFlags): Promise<void> {
  if (pcapng)
    await writeFile(pcapng, force, async write => {
      for (const file of await writeMergedPcapng(report, write, filter !== undefined))
        say(`${file} is left out of ${pcapng}: tcpdump's text has no packet bytes`);
    });
  if (html) await writeFile(html, force, write => write(htmlOf(report)));
}
