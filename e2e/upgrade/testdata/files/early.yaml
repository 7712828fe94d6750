version: v1beta1
id: early
containers: [{name: c, image: $IMAGE}]
