// Numbers and times for people.

const NUMBERS = new Intl.NumberFormat("en");
const MOMENTS = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** @param {number | null} number */
export const count = (number) => (number == null ? "–" : NUMBERS.format(number));
/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/** @param {number | null} dollars */
export const money = (dollars) => (dollars == null ? "–" : `$${dollars.toFixed(4)}`);
/** @param {number} s */
export const seconds = (s) => (s < 100 ? `${s.toFixed(1)} s` : `${Math.floor(s / 60)} min ${Math.floor(s % 60)} s`);
/** @param {string} time */
export const when = (time) => MOMENTS.format(new Date(time));
/** @param {string} time */
export const clock = (time) => CLOCK.format(new Date(time));
/** @param {string} word */
export const spaced = (word) => word.replaceAll("_", " ");
/** @param {string} path */
export const lastName = (path) => path.slice(path.lastIndexOf("/") + 1);
/** @param {{host: string, port: number}} place */
export const hostAndPort = ({ host, port }) => (port && port !== 443 ? `${host}:${port}` : host);
/** @param {Run} run */
export const statusOf = (run) => (run.waiting ? "waiting" : run.status);
