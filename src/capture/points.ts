import {extended} from '../base/extended.ts';
import {memo} from '../base/maps.ts';
import type {Capture, InterfaceHint, ReadContext} from './capture.ts';

/** A capture and where it was taken. */
export type PlacedCapture = {
  readonly capture: Capture;
  readonly node: string;
  /** The machine that the node is on. */
  readonly host: string;
  /** For frames whose capture does not name their interface. */
  readonly interface: string;
  /** Why it was placed there, if the usual layout did not say. */
  readonly reason?: string;
  /** The name of one of the node's interfaces, by its index. */
  readonly interfaceAt: (index: number) => string | undefined;
};

/** One interface of one node, in one capture. */
export type Point = {
  readonly index: number;
  readonly node: string;
  readonly host: string;
  readonly interface: string;
  readonly placed: PlacedCapture;
  /** It holds frames of several interfaces, so one packet may pass it again and again unchanged. */
  readonly mixed: boolean;
};

/** A loose file lends its name to both its node and its interface, and that is said once. */
export const pointLabel = (point: {node: string; interface?: string}, joint = '/'): string =>
  point.interface && point.interface !== point.node ? point.node + joint + point.interface : point.node;

/** Numbers the capture points as readers meet them. */
export class Points {
  readonly all: Point[] = [];
  private readonly indexes = memo<PlacedCapture, Map<string, number>>(() => new Map());

  constructor(readonly shared: Omit<ReadContext, 'point'>) {}

  contextOf(placed: PlacedCapture): ReadContext {
    return extended(this.shared, {point: (hint: InterfaceHint) => this.find(placed, hint)});
  }

  private find(placed: PlacedCapture, hint: InterfaceHint): number {
    const {node, name} = locate(placed, hint);
    const index = this.indexes(placed).get(`${node}/${name}`) ?? this.all.length;
    const host = node === placed.node ? placed.host : node;
    this.indexes(placed).set(`${node}/${name}`, index);
    this.all[index] ??= {index, node, host, interface: name, placed, mixed: hint.mixed ?? false};
    return index;
  }
}

function locate(placed: PlacedCapture, {name, index, ordinal}: InterfaceHint): {node: string; name: string} {
  // No Linux interface has a slash in its name: this is a merged capture's NODE/INTERFACE.
  const merged = /^([^/]+)\/([^/]+)$/.exec(name ?? '');
  if (merged) return {node: merged[1], name: merged[2]};
  const {node} = placed;
  if (index !== undefined) return {node, name: placed.interfaceAt(index) ?? name ?? `if${index}`};
  return {node, name: name ?? (ordinal ? `${placed.interface}#${ordinal}` : placed.interface)};
}
