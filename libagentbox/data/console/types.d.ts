// The shapes that the server sends, as far as the pages read them, and those that the pages share.

type Child = Node | string | number | null | undefined | false | Child[];
type ElementFor<T> = T extends `${infer Tag}.${string}`
  ? ElementFor<Tag>
  : T extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[T]
    : SVGElement;
// biome-ignore lint/suspicious/noExplicitAny: JSON whose shape its reader knows, or an event of any kind.
type Loose = any;
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Loose) => void)>;

interface Usage {
  input: number | null;
  output: number | null;
  total: number | null;
  cost_usd: number | null;
}

interface Check {
  command: string;
  setup: boolean;
  passed: boolean;
  exit_status: number | null;
  outcome: string;
  changed: string[];
}

interface Patch {
  file_count: number;
  lines_added: number;
  lines_removed: number;
  files: { path: string; change: string; flags: string[] }[];
  findings: { path: string; rule: string }[];
  holds_granted_secret: boolean;
}

interface Flag {
  step: number;
  kind: string;
  detail: string;
}

interface Denial {
  host: string;
  port: number;
  reason: string;
  allow: string | null;
}

interface Run {
  id: string;
  kind: string;
  name: string | null;
  project: string | null;
  status: string;
  waiting: boolean;
  outcome: string | null;
  exit_status: number | null;
  agent: string | null;
  agent_did: string | null;
  model: string | null;
  models: string[];
  task: string | null;
  started: string;
  elapsed_ms: number;
  base_commit: string | null;
  parent: { run: string; relation: string; step?: number } | null;
  batch: string | null;
  chosen: boolean;
  patch: Patch | null;
  snapshot: Patch | null;
  recovered: boolean;
  kept: { file_count: number; files: string[]; branches: string[]; stashes: number };
  with: { name: string; patch: Patch | null }[];
  checks: Check[];
  baseline: Check[];
  hosts: {
    allowed: { host: string; port: number; sent: number; connected: number | null; failed: number | null }[];
    denied: Denial[];
  };
  usage: Usage;
  usage_source: string | null;
  deliveries: { name: string; by: string }[];
  warnings: string[];
  steps: number;
  flags: Flag[];
}

interface Failure {
  check: number | null;
  command: string;
  outcome: string;
  lines: { number: number; text: string; telling: boolean }[];
}

interface Review {
  run: Run;
  answer: string;
  failures: Failure[];
  pruned: boolean;
  applied: boolean;
  continued: string | null;
}

interface Step {
  step: number;
  source: string;
  cut_by: string;
  thread: number;
  parallel: boolean;
  started: string;
  model: string | null;
  prompt: string;
  said: string;
  thought: string;
  calls: { name: string; gist: string; input: Loose; result: string | null; failed: boolean }[];
  tree: string | null;
  file_count: number;
  left_out: string[];
  program_count: number;
  programs: string[];
  hosts: { host: string; port: number; outcome: string }[];
  usage: Usage;
  side_calls: { kind: string; said: string }[];
  flags: Flag[];
  /** An exported page had no room for more than its outline. */
  brief?: boolean;
}

interface FileDiff {
  path: string;
  from: string | null;
  change: string;
  mode: string | null;
  id: string;
  binary: boolean;
  added: number;
  removed: number;
  hunks: string;
  /** How many lines of the hunks are left out. */
  cut: number;
  redacted: boolean;
}

interface DiffLine {
  kind: "add" | "del" | "same" | "hunk" | "note";
  text: string;
  /** Its numbers before and after, where it has them. */
  old?: number;
  now?: number;
}

interface RunEvent {
  seq: number;
  ts: string;
  kind: string;
  source: string;
  data: Loose;
}

/** Where a run's page gets its data: from the server, or from the file that it was exported to. */
interface Source {
  review(): Promise<Review>;
  verdict(): Promise<{ verdict: string; reason: string | null }>;
  /** In outline, but for the first `skipped`. */
  steps(skipped: number): Promise<Step[]>;
  step(number: number): Promise<Step>;
  changes(): Promise<FileDiff[]>;
  /** By step, from `first`. */
  stepChanges(first: number): Promise<FileDiff[][]>;
  /** With more room than those two give a file. Step 0 stands for the whole run. */
  wholeFile?(path: string, step: number): Promise<FileDiff[]>;
  /** Some from `first` on; none if no more can be had. */
  events(first: number): Promise<{ events: RunEvent[]; total: number }>;
}

/** What the console adds to a run's page. */
interface Extras {
  link(id: string): Node;
  buttons(review: Review): Child;
  onDenial(run: Run, denial: Denial): Child;
  onStep(run: Run, step: number): Child;
  comments?: import("./comments.js").Comments;
}

interface LineComment {
  path: string;
  /** Whose changes it was made on; 0 for the whole run's. */
  step: number;
  removed: boolean;
  line: number;
  code: string;
  text: string;
}

interface CardField {
  key: string;
  label: string;
  type: string;
  options: string[];
  default: string;
}

type Prose = string | { tag: string; children: Prose[]; language?: string; href?: string; src?: string; why?: string };

interface Card {
  id: number;
  revision: number;
  kind: string;
  level: string;
  waiting: boolean;
  answered: boolean;
  collapsed: boolean;
  redacted: boolean;
  asker: string;
  run: string | null;
  title: string;
  options: string[];
  fields: CardField[];
  default: string | null;
  destination: string | null;
  expires: string;
  percent: number | null;
  /** These three come only with a single card. */
  content: string;
  tree: Prose[];
  mermaid: boolean;
}

interface Compared {
  id: string;
  agent: string | null;
  model: string | null;
  task: string | null;
  status: string;
  started: string;
  replays: string | null;
  batch: string | null;
  chosen: boolean;
  checks: number;
  checks_passed: number;
  seconds: number;
  tokens: number | null;
  cost_usd: number | null;
  lines_added: number | null;
  lines_removed: number | null;
  hosts_denied: number;
}

interface ConsoleFacts {
  writable: boolean;
  project: string;
  agents: string[];
  checks: string[];
}

interface Schema {
  type?: string;
  description?: string;
  default?: Loose;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | false;
}

interface ManifestEdit {
  file: string;
  before: string;
  values: Loose;
  diff: string;
  findings: { severity: string; message: string }[];
  syntax_error: string | null;
  untrusted: string[];
}

/** These three are in a card's frame alone. */
declare var agentboxImages: Record<string, string> | undefined;
declare var emit: (name: string, data?: unknown) => void;
declare var mermaid: { render(id: string, text: string): Promise<{ svg: string }> };
