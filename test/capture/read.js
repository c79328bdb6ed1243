import {spawnSync} from 'node:child_process';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {binaryCapture} from '../../src/capture/binary.ts';
import {textCapture} from '../../src/capture/text/text-capture.ts';
import {AddressBook} from '../../src/packet/address-book.ts';
import {Col, Flag, TUNNEL_NAMES} from '../../src/packet/row.ts';

const folder = mkdtempSync(join(tmpdir(), 'hopline-test-'));
process.on('exit', () => rmSync(folder, {recursive: true}));

export const needs = tool => ({skip: spawnSync(tool, ['--version']).error && `${tool} is not installed`});

export function save(bytes, name = 'capture') {
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

/** A row as plain values, with only what its flags say is known. */
function plain({words, floats}, at, {addresses}, points) {
  const get = column => words[at + column];
  const flags = get(Col.Flags);
  const known = (flag, values) => (flags & flag ? values : {});
  const marks = [
    'DontFragment',
    'FirstFragment',
    'LaterFragment',
    'OuterFragment',
    'Quoting',
    'Quote',
    'Ipv6',
    'ToGroup',
    'ShutWindow',
  ];
  return {
    frame: get(Col.Frame),
    position: floats[(at + Col.Position) >> 1],
    point: points[get(Col.Point)],
    ...known(Flag.HasTime, {time: floats[(at + Col.Time) >> 1]}),
    ...known(Flag.In | Flag.Out, {direction: flags & Flag.OtherHost ? 'other' : flags & Flag.In ? 'in' : 'out'}),
    ...known(Flag.Decoded, {src: addresses.address(get(Col.Src))}),
    ...(get(Col.Dst) && {dst: addresses.address(get(Col.Dst))}),
    ...(get(Col.Proto) && {proto: get(Col.Proto)}),
    ...known(Flag.HasPorts, {sport: get(Col.Ports) >>> 16}),
    ...(get(Col.Ports) & 0xffff && {dport: get(Col.Ports) & 0xffff}),
    ...known(Flag.HasTtl, {ttl: get(Col.Ttl)}),
    ...known(Flag.HasId, {id: get(Col.Id) >>> 0}),
    ...known(Flag.HasLength, {length: get(Col.Length)}),
    ...known(Flag.HasPayload, {payload: get(Col.Payload)}),
    ...known(Flag.HasKind, {kind: get(Col.Kind)}),
    ...known(Flag.HasSeq, {seq: get(Col.Seq) >>> 0}),
    ...known(Flag.HasAck, {ack: get(Col.Ack) >>> 0}),
    ...known(Flag.RelativeSeq, {relative: [get(Col.Seq) >>> 0, get(Col.Ack) >>> 0]}),
    ...known(Flag.HasTimestamps, {tsVal: get(Col.TsVal) >>> 0, tsEcr: get(Col.TsEcr) >>> 0}),
    // TCP's is given from the acknowledgement, as that is the same in relative numbers.
    ...known(Flag.HasSack, {sack: (get(Col.Sack) - (get(Col.Proto) === 6 ? get(Col.Ack) : 0)) | 0}),
    ...(get(Col.Proto) === 6 && flags & Flag.HasSack && !get(Col.Payload) && {sackSize: get(Col.SackSize)}),
    ...(get(Col.Proto) === 132 && get(Col.Message) && {tsn: get(Col.TsVal) >>> 0, chunks: get(Col.Message)}),
    ...(get(Col.Tunnel) && {
      tunnel: TUNNEL_NAMES[get(Col.Tunnel) & 0xff],
      vni: get(Col.Tunnel) >>> 8,
      outer: `${addresses.address(get(Col.OuterSrc))} > ${addresses.address(get(Col.OuterDst))}`,
      outerPort: get(Col.OuterPorts) & 0xffff,
    }),
    ...(get(Col.SrcMac) && {srcMac: get(Col.SrcMac) >>> 0}),
    ...(get(Col.DstMac) && {dstMac: get(Col.DstMac) >>> 0}),
    ...Object.fromEntries(marks.filter(name => flags & Flag[name]).map(name => [name, true])),
  };
}

export function read(capture, overrides = {}) {
  const problems = [];
  const points = [];
  const context = {
    addresses: new AddressBook(),
    point: hint => points.push(Object.fromEntries(Object.entries(hint).filter(([, value]) => value))) - 1,
    tunnelPorts: new Map(),
    resolveHost: () => undefined,
    chunkBytes: 4096,
    report: problem => problems.push(problem),
    ...overrides,
  };
  const reader = capture.open(context);
  const rows = [];
  for (let count = reader.read(); count > 0; count = reader.read()) {
    for (let row = 0; row < count; row++) rows.push(plain(reader.rows, row * Col.Stride, context, points));
  }
  const detail = index => capture.detail(rows[index].position, context);
  return {capture, rows, problems, points, facts: capture.facts, detail};
}

export const readFile = (path, overrides) => read(binaryCapture(path, path), overrides);

export const readBytes = (bytes, overrides) => readFile(save(bytes), overrides);

export function readText(text, command, overrides) {
  const lines = text.split('\n');
  const batches = [lines.slice(0, 3), lines.slice(3)];
  const source = {
    file: 'paste',
    size: text.length,
    command: command?.split(' '),
    firstLine: 1,
    read: () => batches,
    lineAt: index => lines[index],
  };
  return read(textCapture(source), overrides);
}

/** The same fields of `actual` as `expected` has. */
export const like = (actual, expected) => Object.fromEntries(Object.keys(expected).map(key => [key, actual[key]]));

export const tcpdump = (path, flags) =>
  spawnSync('tcpdump', [...flags.split(' '), '-r', path], {
    env: {...process.env, TZ: 'UTC'},
    maxBuffer: 2 ** 28,
  }).stdout.toString();
