/** A shell command that prints part of a node's state, changes nothing and loads no module. */
export type StateCommand = {
  readonly file: string;
  readonly command: string;
  /**
   * A shell test, run on the host with the functions of host.sh: `inside` looks into the namespace at hand. Where it
   * fails, the command does not apply, which is no failure.
   */
  readonly when?: string;
  /** A function of the module that the command would load. While the kernel lacks it, there is nothing to print. */
  readonly needs?: string;
  /** A first line that names the command, so that a table or setting which the output lacks is known to be absent. */
  readonly heading?: string;
};

/** Where else on a node some tools are found. */
export type Lent = {
  /** Containers of its pods, the best first. Installers label their pods in many ways, but keep these names. */
  readonly lenders: readonly string[];
  /** Processes in such containers, by which a shell on the node finds them. */
  readonly daemons: readonly string[];
};

/** Commands that run in the same place. */
export type Family = {
  /** Once for the machine, or in each of its network namespaces. */
  readonly scope: 'host' | 'namespace';
  /** A command that is missing or fails on the node is run there, with no shell. */
  readonly tools?: Lent;
  readonly commands: readonly StateCommand[];
};

export const toolOf = (command: string): string => command.split(' ')[0];

export const headed = (dump: StateCommand): StateCommand => ({...dump, heading: `# ${dump.command}`});
