import type {ControllerReply} from './passage.ts';

// OVN's userdata is an opcode of four bytes, four of padding, and the OpenFlow actions that finish the answer.
// The opcodes are `enum action_opcode` in its include/ovn/actions.h.

const HEADER_BYTES = 8;
const LAST_OPCODE = 63;
const KINDS: Readonly<Record<number, ControllerReply['kind']>> = {
  0: 'resolve',
  9: 'resolve',
  10: 'icmp',
  11: 'reset',
  14: 'icmp',
  20: 'icmp',
  22: 'reject',
  24: 'reset',
};

/** How `set_field` begins for ICMP's and ICMPv6's type and code. */
const TYPE = /^00190010800(?:026|03a)01(..)/;
const CODE = /^00190010800(?:028|03c)01(..)/;

function nestedActions(userdata: Buffer): string[] {
  const actions: string[] = [];
  for (let at = HEADER_BYTES; at + 4 <= userdata.length; ) {
    const end = at + Math.max(4, userdata.readUInt16BE(at + 2));
    actions.push(userdata.toString('hex', at, end));
    at = end;
  }
  return actions;
}

/** Undefined if the userdata is not OVN's. */
export function ovnReply(bytes: readonly number[]): ControllerReply | undefined {
  const userdata = Buffer.from(bytes);
  if (userdata.length < HEADER_BYTES || userdata.readUInt32BE(0) > LAST_OPCODE || userdata.readUInt32BE(4) !== 0)
    return undefined;
  const kind = KINDS[userdata.readUInt32BE(0)] ?? 'other';
  if (kind !== 'icmp') return {kind};
  const actions = nestedActions(userdata);
  const [type, code] = [TYPE, CODE].map(pattern => {
    const digits = actions.flatMap(action => pattern.exec(action)?.[1] ?? []).at(-1);
    return digits === undefined ? undefined : Number.parseInt(digits, 16);
  });
  return {kind, type, code};
}
