arbiter:
  ros__parameters:
    reward: {topic: /reward}
    compare: round-robin
    resources:
      gaze:
        output: /look_at
        modules:
          faces: {topic: /faces/look_at}
          sounds: {topic: /sounds/look_at}
          explore: {topic: /explore/look_at, max_wait: 3.0}
