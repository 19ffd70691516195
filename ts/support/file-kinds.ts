// Every kind of file that the package writes, and how to tell one by its first bytes. A signature must
// also match what earlier releases wrote, and a file that has lost its end.

export interface FileKind {
  /** Names the kind in an error, after the words "is not". */
  readonly name: string;
  /** Matches the start of the file, read as Latin-1. `^\W*` passes over a byte order mark too. */
  readonly signature: RegExp;
  /** How many bytes to search for the signature, if it may lie far from the start. */
  readonly searchBytes?: number;
}

export const FileKinds = {
  checkpoint: {
    name: 'a localsgd checkpoint',
    signature: /^.{8}\{.*"localsgd\.(format": ?"checkpoint|state")/s,
  },
  model: { name: 'a localsgd model', signature: /^.{8}\{.*"localsgd\.format": ?"(custom )?model"/s },
  /** Any safetensors file but a checkpoint. Its header is at most 100 MB, so the 8-byte length ends in four zeros. */
  weights: {
    name: 'a model or a file of bare weights',
    signature: /^.{4}\0{4}\{(?!.*"localsgd\.(format": ?"checkpoint|state"))/s,
  },
  /** It starts with the version of its format, and then its producer. A user's own ONNX file is of another kind. */
  onnx: { name: 'an ONNX file that localsgd wrote', signature: /^.{4}localsgd/s },
  config: {
    name: 'a config that localsgd wrote',
    signature: /\bresolved\W+algorithm\b/,
    searchBytes: 1 << 24,
  },
  metrics: { name: "a run's metrics", signature: /^\W*round\W+\d+\W+trainLoss"/ },
  summary: { name: "a run's summary", signature: /^\W*round\W+\d+\W+trainLoss"/ },
  contacts: { name: "a run's contacts", signature: /^\W*initiator\W+partner\W+count"?[\r\n]/ },
  heldOut: { name: "a run's held-out scores", signature: /^\W*version\W+\d+\W+heldOut"/ },
  partition: {
    name: 'a partition that localsgd wrote',
    signature: /^[[{]\r?\n {2}(".*": )?\[\d+(,\d+)*(\]|,?$)/,
  },
  nodes: { name: "a run's description of its nodes", signature: /^\W*version\W+\d+\W+nodes"/ },
  stop: { name: "a run's record of a stop", signature: /^\W*reason\W+(signal|diverged)"/ },
  trace: {
    name: 'a localsgd trace',
    signature: /^\W*traceEvents\W+name\W+thread_name\W+ph\W+M\W+pid\W+1\W+tid\W+0\W+args\W+name\W+main"/,
  },
  report: {
    name: 'a localsgd report',
    signature: /^\W*doctype html>.{0,300}"default-src 'none'; script-src 'unsafe-inline'; style-src/s,
  },
  figure: {
    name: 'a figure that localsgd wrote',
    signature: /^\W*xml [^>]*>\s*<!-- Written by localsgd report\b/,
  },
  latexTable: { name: 'a table that localsgd wrote', signature: /^\W*Written by localsgd report\. It needs/ },
  markdownTable: { name: 'a table that localsgd wrote', signature: /^\W*Written by localsgd report\. -->/ },
  /** CSV has no comments, so it goes by the header of each table that a report can write. */
  csvTable: {
    name: 'a table that localsgd wrote',
    signature:
      /^\W*(rank\b.*\bfinished\W+diverged\b|folder\b(?=.*\btrainLoss\b).*\bsamples\b|series\W+test\w+\W+test\w+Deviation\b|score\W+model(\W+nodes)?(\W+baseline)?(\W+constant)?\W+(heldOut|test|validation|train)[.A-Z]|node(\W+name)?\W+heldOutRows\W+series\b|true \\ predicted\b)/,
  },
  events: { name: 'a TensorBoard event file', signature: /^.{12,40}brain\.Event:/s },
  sweep: { name: "a sweep's results", signature: /^\W*version\W+\d+\W+grid"/ },
  sweepTable: { name: "a sweep's table", signature: /^\W*rank\b.*\bfinished\W+diverged\b/ },
  store: { name: "a store's manifest", signature: /^\W*format\W+localsgd store"/ },
  storeCheck: { name: 'a record of checked files', signature: /^\W*checked"/ },
  /** Any file with a download's name in the cache counts as that download, however damaged. */
  download: { name: 'a download', signature: /^/ },
} as const satisfies Record<string, FileKind>;
