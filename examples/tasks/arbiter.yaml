# The learner gets the reward and the task's name, and nothing else.
/learner/arbiter:
  ros__parameters:
    task: {topic: /bt/state}
    reward: {topic: reward}
    resources:
      gaze:
        output: look_at
        modules:
          faces: {topic: /faces/look_at}
          floor: {topic: /floor/look_at}
          marker: {topic: /marker/look_at}
