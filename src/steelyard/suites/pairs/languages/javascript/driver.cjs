// Loads a JavaScript program and answers calls of its functions. See docs/languages.md.
"use strict";
const fs = require("fs");
const Module = require("module");
const { setImmediate, setTimeout } = require("timers");
const vm = require("vm");

const MAX_DEPTH = 64;
const MOST_SETTLING_MS = 50;
// Appended to a program, this reaches the names at its top level, exported or not.
const LOOK = "(steelyardName) => eval(steelyardName)";
const { readSync, writeSync } = fs;
const { parse, stringify } = JSON;
const path = process.argv[2];
const modulePath = `${path}.mjs`;
const source = fs.readFileSync(path, "utf8").replace(/^\uFEFF?(#!.*)?/, "");

class Stopped {
  constructor(stopped, detail = "") {
    Object.assign(this, { stopped, detail });
  }
}

// A source that parses only as a module is left beside itself as one.
function check() {
  try {
    vm.compileFunction(source, ["exports", "require", "module"], { filename: path });
  } catch (asScript) {
    try {
      new vm.SourceTextModule(source);
    } catch (asModule) {
      const isModule = /^\s*(import|export)\b/m.test(source);
      console.error(isModule ? String(asModule) : asScript.stack.split("\n    at ")[0]);
      process.exit(1);
    }
    fs.writeFileSync(modulePath, `${source}\n;export const steelyardLook = ${LOOK};`);
  }
}

async function load(asMain) {
  const isModule = fs.existsSync(modulePath);
  process.argv.splice(1, Infinity, asMain ? (isModule ? modulePath : path) : __filename);
  if (isModule) {
    const exported = await import(modulePath);
    return { exported, look: exported.steelyardLook };
  }
  const own = new Module(path);
  own.filename = path;
  const required = Module.createRequire(path);
  if (asMain) required.main = own;
  const names = ["exports", "require", "module", "__filename", "__dirname"];
  const body = vm.compileFunction(`${source}\n;return ${LOOK};`, names, { filename: path });
  const look = body.call(own.exports, own.exports, required, own, path, own.path);
  return { exported: own.exports, look };
}

// A function at the top, an export, or else a method of a class or object there.
function find({ exported, look }, wanted) {
  const isWanted = (name) => name.replaceAll("_", "").toLowerCase() === wanted;
  const isClass = (value) => /^class\b/.test(Function.prototype.toString.call(value));
  const isFunction = (value) => typeof value === "function" && !isClass(value);
  const valueOf = (name) => {
    try {
      const value = look(name);
      return value === builtIn(name) ? undefined : value;
    } catch {
      return undefined;
    }
  };
  const builtIn = (name) => (BUILT_IN.has(name) ? globalThis[name] : undefined);
  const words = [...new Set(source.match(/[\p{ID_Start}_$][\p{ID_Continue}$]*/gu))];
  const publicFirst = words.filter(isWanted).sort((a, b) => (a[0] === "_") - (b[0] === "_"));
  const defaults = [exported, exported?.default];
  const top = publicFirst.map(valueOf).find(isFunction);
  if (top) return top;
  const only = defaults.find((each) => isFunction(each) && (!each.name || isWanted(each.name)));
  if (only) return only;
  const declared = source.matchAll(/\b(?:class|const|let|var)\s+([\p{ID_Continue}$]+)/gu);
  const method = (holder) =>
    Object.getOwnPropertyNames(holder ?? {}).find((n) => isWanted(n) && isFunction(holder[n]));
  for (const holder of [...defaults, ...[...declared].map((found) => valueOf(found[1]))]) {
    if (Object(holder) !== holder) continue;
    let name;
    if ((name = method(holder))) return holder[name].bind(holder);
    if ((name = method(holder.prototype))) return holder.prototype[name].bind(new holder());
  }
  throw new Stopped("missing function");
}
const BUILT_IN = new Set(Object.getOwnPropertyNames(globalThis));

// JSON.parse knows no NaN, and would round a large integer. So these are marked as objects.
function decode(line) {
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|-?Infinity|NaN|-?\d[\d.eE+-]*/g;
  const isSpecial = (token) =>
    /^-?\d+$/.test(token) ? !Number.isSafeInteger(Number(token)) : /^-?[IN]/.test(token);
  const marked = line.replace(tokens, (each) => (isSpecial(each) ? `{"\\u0000":"${each}"}` : each));
  if (marked === line) return parse(line);
  return parse(marked, (_, value) => {
    const text = value?.["\0"];
    return typeof text !== "string" ? value : /\d/.test(text) ? BigInt(text) : Number(text);
  });
}

function encode(value, depth = 0) {
  if (depth > MAX_DEPTH) throw new Stopped("value that is not JSON", "it is nested too deeply");
  const inner = (each) => encode(each, depth + 1);
  if (value === undefined || value === null) return "null";
  if (Number.isInteger(value) && Math.abs(value) < 1e21) return String(BigInt(value));
  if (["number", "bigint", "boolean"].includes(typeof value)) return String(value);
  if (typeof value === "string") return stringify(value);
  if (typeof value !== "object") throw new Stopped("value that is not JSON", `it is a ${typeof value}`);
  if (typeof value.toJSON === "function") return inner(value.toJSON());
  if (value instanceof Set) value = [...value].sort((a, b) => (a > b) - (a < b));
  if (Symbol.iterator in value && !(value instanceof Map)) return `[${Array.from(value, inner)}]`;
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  const key = (each) => stringify(typeof each === "string" ? each : inner(each));
  return `{${entries.map(([name, each]) => `${key(name)}:${inner(each)}`)}}`;
}

// Only an object can be changed. One that has no JSON form any more is null.
function stateOf(argument) {
  try {
    return typeof argument === "object" ? encode(argument) : "";
  } catch {
    return "null";
  }
}

function failure(error) {
  if (error instanceof Stopped) return stringify(error);
  if (!(error instanceof Error)) {
    return stringify({ raised: { type: typeof error, message: String(error?.message ?? error) } });
  }
  const types = [];
  for (let each = error; (each = Object.getPrototypeOf(each)) !== Object.prototype; ) {
    types.push(each.constructor.name);
  }
  const details = { bases: types.slice(1).join(" ") };
  return stringify({ raised: { type: types[0], message: String(error.message), details } });
}

function send(line) {
  const bytes = Buffer.from(`${line}\n`);
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(4, bytes, sent);
}

// Requests come one at a time, and are ASCII.
function receive() {
  const chunk = Buffer.allocUnsafe(1 << 16);
  let line = "";
  while (!line.endsWith("\n")) {
    const count = readSync(3, chunk);
    if (!count) process.exit(0);
    line += chunk.toString("latin1", 0, count);
  }
  return decode(line);
}

// Most of Node's effects, such as a connection, only begin once the call has returned.
async function settle() {
  const isPending = (kind) => /Req|Connect|Timeout/.test(kind);
  for (let waited = 0; waited < MOST_SETTLING_MS; waited++) {
    await new Promise(setImmediate);
    if (!process.getActiveResourcesInfo?.().some(isPending)) return;
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
}

async function serve() {
  // Otherwise what does not fit the pipe is still unsent when a call has returned.
  process.stdout._handle?.setBlocking?.(true);
  send("{}");
  const request = receive();
  if (request === null) {
    const fail = (error) => {
      send(failure(error));
      process.exit(1);
    };
    process.on("uncaughtException", fail);
    return load(true).catch(fail);
  }
  let target;
  try {
    target = find(await load(false), request[0]);
  } catch (error) {
    return send(failure(error));
  }
  // What the program left pending as it loaded is no part of the first call.
  await new Promise(setImmediate);
  // A failure of work that a call left behind does not undo its answer, as in a thread elsewhere.
  process.on("uncaughtException", () => {});
  for (let reply = "{}"; ; ) {
    send(reply);
    const given = receive();
    const before = given.map(stateOf);
    try {
      reply = `{"value":${encode(await target(...given))}}`;
    } catch (error) {
      reply = failure(error);
    }
    const changed = given.map(stateOf).flatMap((each, place) => (each === before[place] ? [] : `"${place}":${each}`));
    reply = `${reply.slice(0, -1)},"changed":{${changed}}}`;
    await settle();
  }
}

if (process.argv.includes("--check")) check();
else
  serve().catch((error) => {
    console.error(error);
    process.exit(1);
  });
