import {printableJson} from '../base/words.ts';
import {traceText} from '../output/trace-text.ts';
import {traceOf} from '../view/trace.ts';
import {readState} from './saved-state.ts';
import {textWidth} from './terminal.ts';

type Options = {from: string; to: string; proto?: string; node?: string; in?: string; misses?: boolean; json?: boolean};

export async function trace(paths: string[], options: Options): Promise<void> {
  const {from, to, proto: protocol, node, misses = false} = options;
  const result = traceOf(await readState(paths), {from, to, protocol, node, interface: options.in, misses});
  process.stdout.write(options.json ? `${printableJson(result)}\n` : traceText(result, textWidth(), misses));
}
