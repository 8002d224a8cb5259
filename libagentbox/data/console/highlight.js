// Colours for code. Each line is read alone, since a hunk may start anywhere.

import { h } from "./dom.js";

const MAX_COLOURED_LINE = 1000;
const KEYWORDS = `abstract and as assert async await auto begin bool break case catch class const constexpr continue def
  default defer del delete do done elif else elsif end enum esac except export extends false False fi final finally fn for
  from fun func function go if impl implements import in int interface is lambda let match module mut namespace new nil
  None not null nullptr or override package pass private protected pub public raise return self static struct super switch
  template then this throw trait true True try type typeof unless use using val var void when while with yield`;

/** @param {string} comment A pattern. */
function grammar(comment, quotes = `"'\``, words = KEYWORDS) {
  const string = [...quotes].map((quote) => `(?<!\\w\\w)${quote}(?:[^${quote}\\\\]|\\\\.)*${quote}`).join("|");
  const keyword = `\\b(?:${words.split(/\s+/).join("|")})\\b`;
  return new RegExp(`(?<comment>${comment})|(?<string>${string})|(?<number>\\b\\d[\\w.]*)|(?<keyword>${keyword})`, "g");
}

const SLASHES = String.raw`//.*|/\*.*?(?:\*/|$)|^\s*\*(?:[ /].*|$)`;
const HASH = String.raw`(?<!\S)#.*`;
const SQL = "SELECT FROM WHERE JOIN ON AND OR NOT NULL CREATE TABLE INSERT INTO UPDATE SET DELETE ALTER DROP";
/** @type {[string, RegExp][]} By the endings of files' names. */
const GRAMMARS = [
  ["c cc cjs cpp cs dart go h hpp java js jsx kt mjs php proto scala swift ts tsx zig", grammar(SLASHES)],
  ["rs", grammar(SLASHES, '"')],
  ["bash cmake dockerfile ex makefile nix pl py pyi r rb sh tf zsh", grammar(HASH)],
  ["cfg ini json toml yaml yml", grammar(HASH, `"'`, "true false null")],
  ["hs lua sql", grammar("--.*", `"'`, `${KEYWORDS} ${SQL}`)],
  ["css scss", grammar(String.raw`/\*.*?(?:\*/|$)`, `"'`, "important media import")],
  ["html svg vue xml", grammar("<!--.*?(?:-->|$)", '"', String.raw`(?<=</?)[\w-]+`)],
];

/**
 * @param {string} path
 * @returns {(line: string) => Child}
 */
export function highlighter(path) {
  const ending = path.split(/[./]/).pop()?.toLowerCase() ?? "";
  const tokens = GRAMMARS.find(([endings]) => endings.split(" ").includes(ending))?.[1];
  return (line) => {
    if (!tokens || line.length > MAX_COLOURED_LINE) return line;
    /** @type {Child[]} */
    const parts = [];
    let done = 0;
    for (const { 0: text, index, groups = {} } of line.matchAll(tokens)) {
      parts.push(line.slice(done, index), h(`span.${Object.keys(groups).find((kind) => groups[kind])}`, null, text));
      done = index + text.length;
    }
    return [parts, line.slice(done)];
  };
}
