# frozen_string_literal: true

module Pushcm
  # The compiler sends requests. Working on one, Ruby may ask questions, and before the compiler
  # answers it may send further requests.
  module Conversation
    class << self
      # False while a resource type is read, which must not depend on the host.
      attr_accessor :may_ask

      # Serves requests until a message of one of the given kinds comes, and returns that.
      def serve_until(*kinds)
        loop do
          message = Wire.read
          return message if kinds.include?(message.first)

          serve(*message)
        end
      end

      def ask(question, scope, arguments)
        raise Puppet::Error, "a resource type cannot depend on the host's #{question}" unless may_ask

        Wire.write(['ask', question, scope, *Wire.encode(arguments)])
        outcome, *answer = serve_until('return', 'raise')
        outcome == 'return' ? answer.first : raise(Failures.from_compiler(*answer))
      end

      private

      def serve(request, *arguments)
        return reply { Requests.serve(request, *arguments) } unless Requests::APART.include?(request)

        Pushcm.supervise do
          self.may_ask = false
          reply { Requests.public_send(request, *arguments) }
        end
      end

      def reply
        message = begin
          ['return', Wire.encode(yield)]
        rescue Exception => e # `exit`, a syntax error and a full stack are all the site's errors.
          ['raise', Wire.encode(Failures.describe(e))]
        end
        Wire.write(message)
      end
    end
    self.may_ask = true
  end

  # Asks one of the questions in `answers.py`, in the top scope.
  def self.ask(question, *arguments)
    Conversation.ask(question, nil, arguments)
  end
end
