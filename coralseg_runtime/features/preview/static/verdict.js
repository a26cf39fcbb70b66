// What the page may say of its picture. Only the last line of `judge` calls it live.

const LIVE_S = 1.7;  // the promise is 2 s, and the page looks only four times a second
const BLIND = {
  starting: ["starting", "", "Waiting for the first result."],
  reconnecting: ["camera lost", "bad", "Camera lost."],
  stale: ["no results", "bad", "No fresh results."],
  failed: ["failed", "bad", "This source has failed."],
  closed: ["closed", "bad", "This source is closed."],
  finished: ["finished", "", "This source has ended."],
};

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

// A word and a tone for a camera in the list.
export function cameraState(camera, alarms) {
  const {state, problem} = camera;
  if (state !== "running") return BLIND[state];
  const word = alarms.map(alarm => alarm(camera)).find(Boolean);
  if (word) return [word, "bad"];
  return problem ? ["has a problem", "wary"] : ["running", "good"];
}

// `veil` goes over a picture that is not to be trusted, and `result` is there only if it is.
// `isCurrent` says whether what the update says of the cameras still holds.
export function judge({update, failure, lagSeconds, paceSeconds, slowness, choice}) {
  // What came while the tab was hidden has no picture, and so no tag.
  const isOurs = update && (choice.camera ?? update.camera) === update.camera && (update.tag || update.refusal);
  // On a slow link the lag swings between one picture's time and two, which must not flicker.
  const isBehind = slowness > 1 || lagSeconds > LIVE_S + (slowness && !failure ? 2 * paceSeconds : 0);
  if (!isOurs) {
    if (failure) return {state: "offline", tone: "bad", warning: outage(failure), veil: "No picture"};
    return {state: "connecting", veil: "Connecting…", isCurrent: !isBehind};
  }
  const {result, file, refusal} = update;
  const camera = update.cameras.find(each => each.name === update.camera), problem = camera.problem ?? "";
  const age = lagSeconds + (result?.age_s ?? 0), hasPicture = result && !refusal;
  const old = hasPicture && !file ? `This picture is ${duration(age)} old.` : "This picture is not live.";

  if (camera.state === "finished" && hasPicture && (update.is_last || !isBehind || failure)) {
    const done = file?.done > 1 ? "Finished. This is the last result." : "Finished.";
    return {state: "finished", warning: `${done} ${problem}`, result, isCurrent: !isBehind && !update.is_last};
  }
  if (update.is_last && camera.state === "finished") return {state: "finished", warning: `Finished. ${problem}`, veil: old};
  if (update.is_last) {
    const why = camera.state === "failed" ? `coralseg has stopped. ${problem}` : "coralseg was stopped.";
    return {state: "stopped", tone: "bad", warning: `${why} This picture is not live.`, veil: old};
  }
  if (isBehind && failure) {
    const note = file ? "Its run may have ended." : "This picture is not live.";
    return {state: "offline", tone: "bad", warning: `${outage(failure)} ${note}`, veil: old};
  }
  if (isBehind) {
    const state = hasPicture && !file ? `${duration(age)} old` : "delayed";
    return {state, tone: "wary", warning: problem, veil: `${old} The connection is slow.`, age};
  }
  if (refusal) {
    const warning = `${refusal} This page then takes its place.`;
    return {state: "waiting", tone: "wary", warning, veil: "Too many viewers", isCurrent: true};
  }
  if (!result) {
    const [state, tone, why] = BLIND[camera.state] ?? BLIND.starting;
    return {state, tone, warning: `${why} ${problem}`, isCurrent: true};
  }
  const onCpu = result.device === "cpu" && /TPU/.test(problem) ? "Running on the CPU, not the Edge TPU. " : "";
  const seen = {warning: onCpu + problem, result, fps: camera.fps, age: file ? null : age, isCurrent: true};
  if (result.obscured) {
    return {...seen, state: "obscured", tone: "bad", warning: seen.warning || "The picture shows nothing."};
  }
  if (file) return {...seen, state: "working", tone: problem && "wary"};
  if (slowness) return {...seen, state: "slow link", tone: "wary"};
  if (age > LIVE_S) return {...seen, state: `${duration(age)} old`, tone: "wary"};
  return {...seen, state: "live", tone: problem ? "wary" : "good"};
}

function outage(failure) {
  return failure === 500 ? "coralseg cannot make the picture: see its log." : "No connection to coralseg. Trying again.";
}
