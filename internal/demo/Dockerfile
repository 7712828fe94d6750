# The build context holds the static binary, named demo.
FROM scratch
COPY demo /demo
# With no shell in the image, WORKDIR is the way to make a directory.
WORKDIR /tmp
WORKDIR /
ENTRYPOINT ["/demo"]
CMD ["serve"]
