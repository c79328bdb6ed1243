import {printableJson} from '../base/words.ts';
import {checkText} from '../output/check-text.ts';
import {auditOf} from '../view/audit.ts';
import {readState} from './saved-state.ts';
import {signalFault, textWidth} from './terminal.ts';

export async function check(paths: string[], options: {json?: boolean}): Promise<void> {
  const audit = auditOf(await readState(paths));
  if (audit.findings.some(({severity}) => severity === 'fault')) signalFault();
  process.stdout.write(options.json ? `${printableJson(audit)}\n` : checkText(audit, textWidth()));
}
