import {printableJson} from '../base/words.ts';
import {traceText} from '../output/trace-text.ts';
import {traceOf} from '../view/trace.ts';
import {readState} from './saved-state.ts';
import {layoutOf} from './terminal.ts';

type Options = {
  from: string;
  to: string;
  proto?: string;
  node?: string;
  in?: string;
  misses?: boolean;
  change?: string[];
  json?: boolean;
};

export async function trace(paths: string[], options: Options): Promise<void> {
  const {from, to, proto: protocol, node, misses = false} = options;
  const evidence = await readState(paths, options.change);
  const query = {from, to, protocol, node, interface: options.in, misses};
  const result = {...traceOf(evidence.cluster, query), changes: evidence.changes};
  process.stdout.write(options.json ? `${printableJson(result)}\n` : traceText(result, layoutOf(evidence), misses));
}
