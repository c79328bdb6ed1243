import type {Field} from '../../../model/openflow/fields.ts';
import type {Test} from '../../../model/openflow/flow.ts';
import type {Lookup, Write} from './passage.ts';

/** The writes that gave those bits their values, newest first. A move or a pop is followed to what it copied. */
export function writesOf(field: Field, mask: bigint, last: Write | undefined): Write[] {
  const found = new Set<Write>();
  const wanted = [{field, mask, last}];
  for (const {field, mask, last} of wanted) {
    let left = mask;
    for (let write = last; write && left !== 0n; write = write.previous) {
      const bits = write.field === field ? write.mask & left : 0n;
      if (bits === 0n) continue;
      left ^= bits;
      const {source} = write;
      const copied = source && {field: source.field, mask: bits << BigInt(source.shift), last: source.after};
      if (copied && isWritten(copied.field, copied.mask, copied.last)) wanted.push(copied);
      else found.add(write);
    }
  }
  return [...found];
}

function isWritten(field: Field, mask: bigint, last: Write | undefined): boolean {
  for (let write = last; write; write = write.previous) if (write.field === field && write.mask & mask) return true;
  return false;
}

/** For each test of the lookup's flow and of its clauses, the writes that made it hold. */
export const writersOf = ({flow, clauses = [], after}: Lookup): {test: Test; write: Write}[] =>
  [...(flow ? [flow] : []), ...clauses]
    .flatMap(each => each.tests)
    .flatMap(test =>
      test.kind === 'bits' ? writesOf(test.field, test.mask, after).map(write => ({test, write})) : [],
    );

/** What pipelines keep beside the packet, and its protocol: a flow that tests no more than these has no policy in it. */
const CONTEXT = /^(?:xxreg\d+|metadata|eth_type|nw_proto)$/;

const isFlag = (test: Test): boolean =>
  test.kind === 'bits' && test.field.startsWith('xxreg') && test.value !== 0n && (test.mask & (test.mask - 1n)) === 0n;

/** Who decided what this lookup's flow does: if it only acts on a flag in a register, the last flow to raise that. */
export function verdictOf({by}: {readonly by: Lookup}): Lookup {
  if (!by.flow?.tests.every(test => test.kind === 'bits' && CONTEXT.test(test.field))) return by;
  const raised = new Set(writersOf(by).flatMap(({test, write}) => (isFlag(test) ? write : [])));
  for (let write = by.after; write; write = write.previous) if (raised.has(write)) return write.by;
  return by;
}
