import type {Address} from '../base/address.ts';
import {UserError} from '../base/problem.ts';
import type {CaptureFacts} from '../capture/capture.ts';

// People keep collections for years, so every later release must open version 1. A new field must be optional, and
// readers ignore fields that they do not know. Only a change that an old reader would misread needs a new version.

export const MANIFEST_FILE = 'manifest.json';
export const MANIFEST_HEAD = {format: 'hopline-collection', version: 1} as const;

export type CaptureFilter = {
  /** The BPF expression that the capture ran with. */
  readonly expression: string;
  /**
   * `everything`: it leaves out only the connections through which hopline reached the nodes.
   * `selection`: hopline built it to keep every half, translated or tunnelled, of the connections that have one of
   * `addresses` or `ports` at an end.
   * `unknown`: the user wrote it, and it may hide any packet.
   */
  readonly keeps: 'everything' | 'selection' | 'unknown';
  readonly addresses?: readonly Address[];
  readonly ports?: readonly number[];
};

export type ManifestCapture = {
  /** From the manifest's own folder, with `/` between the parts. */
  readonly file: string;
  readonly node: string;
  /** `any` for all of the node's interfaces. */
  readonly interface: string;
  /** ISO 8601 to the second, on the node's clock. */
  readonly started: string;
  readonly ended: string;
  readonly snapLength: number;
  readonly filter?: CaptureFilter;
  /** Absent if the capture never gave its count. */
  readonly droppedByKernel?: number;
  /** The times are those at which a program read the frames, not the kernel's. */
  readonly approximateTimes?: boolean;
  /** Why it ended before it was told to: a size limit, or an interface that went away. */
  readonly endedEarly?: string;
  /** By ifindex, with the interfaces that were gone by the time the node's state was saved. */
  readonly interfaceNames?: Readonly<Record<string, string>>;
};

/** A command that failed. Without `node`, it ran where hopline did. */
export type Failure = {readonly node?: string; readonly command: string; readonly message: string};

/** What the pcap and text files of a collection cannot say about themselves. */
export type Manifest = typeof MANIFEST_HEAD & {
  /** ISO 8601, on the clock of the machine that wrote the manifest. */
  readonly started: string;
  readonly ended: string;
  readonly captures: readonly ManifestCapture[];
  readonly failures: readonly Failure[];
};

type Check = (value: unknown) => boolean;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
const isText: Check = value => typeof value === 'string';
const isCount: Check = value => Number.isSafeInteger(value) && (value as number) >= 0;
const optional =
  (check: Check): Check =>
  value =>
    value === undefined || check(value);
const listOf =
  (check: Check): Check =>
  value =>
    Array.isArray(value) && value.every(check);
const shaped =
  (fields: Record<string, Check>): Check =>
  value =>
    isObject(value) && Object.entries(fields).every(([name, check]) => check(value[name]));

const FIELDS: Record<string, Check> = {
  version: value => value === MANIFEST_HEAD.version,
  started: isText,
  ended: isText,
  captures: listOf(
    shaped({
      file: isText,
      node: isText,
      interface: isText,
      started: isText,
      ended: isText,
      snapLength: isCount,
      filter: optional(
        shaped({
          expression: isText,
          keeps: isText,
          addresses: optional(listOf(isText)),
          ports: optional(listOf(isCount)),
        }),
      ),
      droppedByKernel: optional(isCount),
      endedEarly: optional(isText),
      interfaceNames: optional(value => isObject(value) && Object.values(value).every(isText)),
    }),
  ),
  failures: listOf(shaped({node: optional(isText), command: isText, message: isText})),
};

/** Undefined for any other text. Throws a UserError for a manifest that is damaged or of a later version. */
export function readManifest(text: string): Manifest | undefined {
  if (!/"format"\s*:\s*"hopline-collection"/.test(text)) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new UserError(`this manifest is damaged: ${(error as Error).message}`);
  }
  if (!isObject(value) || value.format !== MANIFEST_HEAD.format) return undefined;
  if (typeof value.version === 'number' && value.version > MANIFEST_HEAD.version) {
    throw new UserError(
      `this collection is in format ${value.version}, and this hopline reads up to ${MANIFEST_HEAD.version}: upgrade hopline`,
    );
  }
  for (const [name, check] of Object.entries(FIELDS)) {
    if (!check(value[name])) throw new UserError(`this manifest is damaged: "${name}" is missing or malformed`);
  }
  return value as Manifest;
}

/** What the manifest adds to a capture's own facts. A filter that hides nothing of the user's counts as none. */
export function factsOf({filter, droppedByKernel, endedEarly, approximateTimes}: ManifestCapture): CaptureFacts {
  return {
    ...(filter && filter.keeps !== 'everything' && {filter: filter.expression}),
    ...(filter?.keeps === 'selection' && {filterKeeps: {addresses: filter.addresses ?? [], ports: filter.ports ?? []}}),
    ...(droppedByKernel !== undefined && {droppedByKernel}),
    ...(approximateTimes && {approximateTimes: true}),
    ...(endedEarly !== undefined && {incomplete: true}),
  };
}
