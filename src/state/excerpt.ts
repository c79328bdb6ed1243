/** The output of one command: a whole file, or the part of a terminal log between two prompts. */
export type Excerpt = {
  readonly file: string;
  /** The number, in the user's file, of `lines[0]`. */
  readonly firstLine: number;
  /** Without line ends, colour codes, quoting or the indentation that all share. One entry for each line of the file. */
  readonly lines: readonly string[];
  /** The words of the command that printed it, without `sudo`, if a prompt shows them. A pipe is the word `|`. */
  readonly command?: readonly string[];
};

/** Tells of a line that was not understood, by its index in `lines`. */
export type SkipLine = (index: number, why?: string) => void;
