import {existsSync} from 'node:fs';
import type {Command} from 'commander';
import {UserError} from '../base/problem.ts';
import {suggest} from '../base/suggest.ts';
import {filterOf, type Selection} from '../survey/selection.ts';
import {tellProblems} from './terminal.ts';

/** `hopline PATH...`, with no command named. */
export async function open(program: Command, paths: string[], selection: Selection): Promise<void> {
  if (paths.length === 0) program.help();
  const commands = program.commands.map(command => command.name());
  const meant = existsSync(paths[0]) ? undefined : suggest(paths[0], commands);
  if (meant) throw new UserError(`there is no command or file "${paths[0]}". Did you mean "${meant}"?`);
  const {explainPaths, reportOn} = await import('./explain.ts');
  if (!process.stdout.isTTY || process.env.TERM === 'dumb') return explainPaths(paths, selection);
  const filter = filterOf(selection);

  const [{gatherEvidence}, {runUi}] = await Promise.all([import('../input/gather.ts'), import('../tui/run.ts')]);
  // Standard input may be a paste on this terminal, which the UI would take for keys.
  let evidence = paths.some(path => /(^|=)-$/.test(path)) ? await gatherEvidence(paths) : undefined;
  try {
    await runUi({
      live: false,
      start: async (ui, signal) => {
        evidence ??= await gatherEvidence(paths);
        ui.setReport(await reportOn(evidence, {filter, signal, onProgress: share => ui.setProgress(share)}));
      },
    });
  } finally {
    if (evidence) tellProblems(evidence);
  }
}
