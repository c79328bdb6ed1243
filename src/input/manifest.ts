import * as v from 'valibot';
import {UserError} from '../base/problem.ts';
import type {CaptureFacts} from '../capture/capture.ts';

// People keep collections for years, so every later release must open version 1. A new field must be optional, and
// readers ignore fields that they do not know. Only a change that an old reader would misread needs a new version.

export const MANIFEST_FILE = 'manifest.json';
export const MANIFEST_HEAD = {format: 'hopline-collection', version: 1} as const;

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const FILTER = v.object({
  /** The BPF expression that the capture ran with. */
  expression: v.string(),
  /**
   * `everything`: it leaves out only the connections through which hopline reached the nodes.
   * `selection`: hopline built it to keep every half, translated or tunnelled, of the connections that have one of
   * `addresses` or `ports` at an end.
   * `unknown`: the user or a later release wrote it, and it may hide any packet.
   */
  keeps: v.fallback(v.picklist(['everything', 'selection', 'unknown']), 'unknown'),
  addresses: v.optional(v.array(v.string())),
  ports: v.optional(v.array(count)),
});

const CAPTURE = v.object({
  /** From the manifest's own folder, with `/` between the parts. */
  file: v.string(),
  node: v.string(),
  /** `any` for all of the node's interfaces. */
  interface: v.string(),
  /** ISO 8601 to the second, on the node's clock. */
  started: v.string(),
  ended: v.string(),
  snapLength: count,
  filter: v.optional(FILTER),
  /** Absent if the capture never gave its count. */
  droppedByKernel: v.optional(count),
  /** The times are those at which a program read the frames, not the kernel's. */
  approximateTimes: v.optional(v.pipe(v.unknown(), v.transform(Boolean))),
  /** Why it ended before it was told to: a size limit, or an interface that went away. */
  endedEarly: v.optional(v.string()),
  /** By ifindex, with the interfaces that were gone by the time the node's state was saved. */
  interfaceNames: v.optional(v.record(v.string(), v.string())),
});

/** A network namespace other than its host's first. */
const NAMESPACE = v.object({
  /** As captures and failures call it. */
  node: v.string(),
  host: v.string(),
  /** Of its pod or container, or its own. No other on its host has it. */
  name: v.string(),
  /** From the manifest's own folder. */
  folder: v.string(),
});

/** A command that failed. Without `node`, it ran where hopline did. */
const FAILURE = v.object({node: v.optional(v.string()), command: v.string(), message: v.string()});

/** What the pcap and text files of a collection cannot say about themselves. */
const MANIFEST = v.object({
  version: v.literal(MANIFEST_HEAD.version),
  /** ISO 8601, on the clock of the machine that wrote the manifest. */
  started: v.string(),
  ended: v.string(),
  captures: v.array(CAPTURE),
  namespaces: v.optional(v.array(NAMESPACE), []),
  failures: v.pipe(v.array(FAILURE), v.readonly()),
});

export type CaptureFilter = v.InferOutput<typeof FILTER>;
export type ManifestCapture = v.InferOutput<typeof CAPTURE>;
export type ManifestNamespace = v.InferOutput<typeof NAMESPACE>;
export type Failure = v.InferOutput<typeof FAILURE>;
export type Manifest = v.InferOutput<typeof MANIFEST>;

/** Where a namespace's files lie within its host's folder. */
export const namespaceFolder = (name: string): string => `namespaces/${name}`;

/** The entry for a namespace whose host's folder lies beside the manifest. */
export const namespaceEntry = (host: string, name: string): ManifestNamespace => ({
  node: `${host}:${name}`,
  host,
  name,
  folder: `${host}/${namespaceFolder(name)}`,
});

/** Undefined for any other text. Throws a UserError for a manifest that is damaged or of a later version. */
export function readManifest(text: string): Manifest | undefined {
  if (!/"format"\s*:\s*"hopline-collection"/.test(text)) return undefined;
  let value: {format?: unknown; version?: unknown};
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new UserError(`this manifest is damaged: ${(error as Error).message}`);
  }
  if (value.format !== MANIFEST_HEAD.format) return undefined;
  if (typeof value.version === 'number' && value.version > MANIFEST_HEAD.version) {
    throw new UserError(
      `this collection is in format ${value.version}, and this hopline reads up to ${MANIFEST_HEAD.version}: upgrade hopline`,
    );
  }
  const {success, output, issues} = v.safeParse(MANIFEST, value, {abortEarly: true});
  if (success) return output;
  throw new UserError(`this manifest is damaged: "${issues[0].path?.[0].key}" is missing or malformed`);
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
