import {printableJson} from '../base/words.ts';
import {checkText} from '../output/check-text.ts';
import {auditOf} from '../view/audit.ts';
import {readState} from './saved-state.ts';
import {layoutOf, signalFault} from './terminal.ts';

export async function check(paths: string[], options: {change?: string[]; json?: boolean}): Promise<void> {
  const evidence = await readState(paths, options.change);
  const audit = {...auditOf(evidence.cluster), changes: evidence.changes};
  if (audit.findings.some(({severity}) => severity === 'fault')) signalFault();
  process.stdout.write(options.json ? `${printableJson(audit)}\n` : checkText(audit, layoutOf(evidence)));
}
