// What to do next, as a heading and a sentence.

export function advice(state, chosenId) {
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
  return ["Step 4 of 4.", state.frames.length < 3
    ? "Paint where colour is missing, and use “Something else” where it spills. Then keep more views."
    : "Paint where the colours are wrong. When they are right in new views too, press “Save model”."];
}
