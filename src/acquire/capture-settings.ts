/** The options that `collect` and `live` share, as commands/capture-options.ts gives them. */
export type CaptureSettings = {
  /** Undefined for all of them. */
  readonly interface?: readonly string[];
  /** The user's own filter. */
  readonly bpf?: string;
  readonly snapLength: number;
  /** Megabytes of frames, on one node. */
  readonly maxSize: number;
};
