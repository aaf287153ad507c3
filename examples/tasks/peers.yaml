# Two heads to compare with. Both keep the same wait bound as the learner's.
/**:
  ros__parameters:
    task: {topic: /bt/state}
    resources:
      gaze:
        output: look_at
        modules:
          faces: {topic: /faces/look_at}
          floor: {topic: /floor/look_at}
          marker: {topic: /marker/look_at}
/told/arbiter:
  ros__parameters:
    learner: "told:Told"
/turns/arbiter:
  ros__parameters:
    learner: round-robin
