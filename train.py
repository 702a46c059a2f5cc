"""The `inpaint-train` command, from a checkout. See --help."""

from inpaint_tf.commands.train import main

if __name__ == "__main__":
    main()
