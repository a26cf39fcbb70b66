// How good the model is, and what to do next.

import { ask } from "./server.js";

export const inPercent = share => `${Math.round(100 * share)}%`;
export const inWords = iou => iou >= 0.9 ? "good" : iou >= 0.8 ? "fair" : "poor";

// How well each picture's strokes are foretold by a model of the other pictures.
export class Scores {
  constructor(onChange) {
    Object.assign(this, { onChange, iou: {}, odd: null, shown: null, isLoading: false });
  }

  get isOld() {
    return this.shown !== this.lesson;
  }

  // One request at a time. One that failed is tried again at the next call.
  async show(lesson) {
    this.lesson = lesson;
    if (this.isLoading || !this.isOld) return;
    this.isLoading = true;
    const answer = await ask("scores.json").then(response => response.json()).catch(() => null);
    this.isLoading = false;
    if (!answer) return;
    Object.assign(this, answer, { shown: lesson });
    this.onChange();
  }
}

// A heading and a sentence.
export function advice(state, chosenId, scores) {
  const named = state.classes.filter(each => each.id);
  const bare = state.classes.find(each => !each.painted);
  if (!state.frames.length) {
    const how = state.count ? "Find a picture of" : "Point the camera at";
    return ["Step 1 of 4.", `${how} the thing that it should learn, and press “Keep this picture”.`];
  }
  if (!named.length) return ["Step 2 of 4.", "What should it learn to find? Type a name under the picture."];
  if (bare) {
    const start = bare.id === chosenId ? "Paint" : `Choose “${bare.name}”, and paint`;
    return bare.id
      ? ["Step 3 of 4.", `${start} a few strokes on the ${bare.name}. There is no need to fill it in.`]
      : ["Step 3 of 4.", `${start} over things that are not ${named.map(each => each.name).join(" or ")}.`];
  }
  if (state.problem) return ["Not yet.", state.problem];
  if (state.saved) return ["Saved.", "To use it, stop this command and run:"];
  const unscored = named.find(each => (scores.iou[each.id] ?? null) === null);
  if (unscored) {
    return ["Step 4 of 4.", "Paint where the colours are wrong. Then keep more views: "
      + `“${unscored.name}” gets a score once it has strokes in three.`];
  }
  const { id, name } = named.reduce((a, b) => scores.iou[a.id] <= scores.iou[b.id] ? a : b), iou = scores.iou[id];
  const odd = 1 + state.frames.findIndex(each => each.number === scores.odd?.number);
  const next = {
    good: "Only strokes count, so check the colours too. Then save.",
    fair: "Press “Show me where it is unsure”, and paint there.",
    poor: `Look for a wrong stroke${odd ? ` in picture ${odd}` : ""}, then paint more views.`,
  }[inWords(iou)];
  return ["Step 4 of 4.", `“${name}” is ${inWords(iou)}: ${inPercent(iou)} on strokes that it did not learn from. ${next}`];
}
