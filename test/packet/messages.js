// Messages of DNS and TLS, built from their specifications.
import {join, u16, u32, v6} from './build.js';

const TYPES = {A: 1, CNAME: 5, PTR: 12, AAAA: 28};
const RESULTS = {NOERROR: 0, SERVFAIL: 2, NXDOMAIN: 3, REFUSED: 5};

export const sized = body => join(u16(body.length), body);

const question = (name, type) =>
  join(...name.split('.').map(label => join([label.length], label)), [0], u16(TYPES[type]), u16(1));

/** An IPv4 address, `fd00::N`, or else an alias. */
function record(value) {
  const [type, data] = /^[\d.]+$/.test(value)
    ? ['A', value.split('.').map(Number)]
    : value.includes('::')
      ? ['AAAA', v6(Number(value.split('::')[1]))]
      : ['CNAME', join([value.length], value, [0])];
  return join([0xc0, 12], u16(TYPES[type]), u16(1), u32(30), sized(data));
}

export const query = (id, name, type) => join(u16(id), u16(0x100), u16(1), u16(0), u32(0), question(name, type));

/** `said` is a result code, `truncated`, or a list of records. */
export function response(id, name, type, said) {
  const records = Array.isArray(said) ? said : [];
  const flags = 0x8180 | (said === 'truncated' ? 0x200 : (RESULTS[said] ?? 0));
  return join(u16(id), u16(flags), u16(1), u16(records.length), u32(0), question(name, type), ...records.map(record));
}

export function clientHello(name, padding = 0) {
  const extensions = join(u16(21), sized(Buffer.alloc(padding)), u16(0), sized(sized(join([0], sized(join(name))))));
  const body = join([3, 3], Buffer.alloc(32, 7), [2, 9, 9], sized(u16(0x1301)), [1, 0], sized(extensions));
  return join([22, 3, 1], sized(join([1, 0], sized(body))));
}

export const alert = description => join([21, 3, 3, 0, 2, 2, description]);
